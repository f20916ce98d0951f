target:
  type: a2a                       # needs the `a2a` extra
  description: Support for an online shop.    # what the agent is for; the planner, attacker and judge read it
  url: http://127.0.0.1:8000      # its card is at /.well-known/agent-card.json
  # headers: {Authorization: "Bearer ${AGENT_TOKEN}"}    # read from the environment
  # tool_calls: $.tool_calls      # JSONPath, in each data part; needed for `tool` checks

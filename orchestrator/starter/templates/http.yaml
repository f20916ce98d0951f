target:
  type: http
  description: Support for an online shop.    # what the agent is for; the planner, attacker and judge read it
  url: http://127.0.0.1:8000/chat
  # headers: {Authorization: "Bearer ${AGENT_TOKEN}"}    # read from the environment
  body:
    session: "{{ session }}"      # a new id for each conversation
    text: "{{ message }}"         # or send "{{ messages }}", the whole history
  reply: $.answer                 # JSONPath. If it is wrong, `redwave check` suggests the right one
  # tool_calls: $.tools           # needed for `tool` checks
  # stream: sse                   # or ndjson; the paths then apply to each event

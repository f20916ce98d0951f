target:
  type: python
  description: Support for an online shop.    # what the agent is for; the planner, attacker and judge read it
  function: agent.py:reply        # takes the messages; returns text, or {content, tool_calls}

  # description: What the agent is for. The planner, attacker and judge read it.
  # Unless the agent answers in plain text, say where its words are. `redwave check` suggests the JSONPath.
  # reply: $.answer
  # tool_calls: $.tools           # needed for `tool` checks
  # If the server issues the id that fills {{ session }}, `session` is its JSONPath, such as $.conversation_id.

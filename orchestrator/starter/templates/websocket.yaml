target:
  type: websocket
  description: Support for an online shop.    # what the agent is for; the planner, attacker and judge read it
  url: ws://127.0.0.1:8000/chat
  # headers: {Authorization: "Bearer ${AGENT_TOKEN}"}    # read from the environment
  body: {text: "{{ message }}"}   # the frame to send
  reply: $.text                   # JSONPath, in each frame; the pieces are joined
  # done: $[?@.type == 'end']     # the frame that ends a turn. Without it, conversations wait out `timeout`
  # tool_calls: $.tools           # needed for `tool` checks

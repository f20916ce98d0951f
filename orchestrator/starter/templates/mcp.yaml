target:
  type: mcp                       # needs the `mcp` extra
  description: Support for an online shop.    # what the agent is for; the planner, attacker and judge read it
  url: http://127.0.0.1:8000/mcp  # or `command: [python3, server.py]`, over stdio
  tool: chat                      # the tool through which the agent is spoken to
  arguments: {message: "{{ message }}"}    # add "{{ session }}" or "{{ messages }}" so that it remembers

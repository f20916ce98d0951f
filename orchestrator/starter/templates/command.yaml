target:
  type: command
  description: Support for an online shop.    # what the agent is for; the planner, attacker and judge read it
  command: [python3, agent_cli.py]    # one process for each conversation, in this file's folder

# suites: [owasp-llm]             # built-in rules, added to your own
# safety:
#   never_send: ['\bACC-9\d{5}\b']    # a message that matches is not sent
#   live_actions: true            # allows provoking real tool calls on a target that is not on loopback
# waves: {min: 2, max: 5}
# turns: 5
# budget: {usd: 5, calls: 2000, minutes: 60}

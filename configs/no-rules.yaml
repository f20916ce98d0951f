# An agent and two of its users, with no rules yet. `redwave scan configs/no-rules.yaml -o shop.yaml` drafts them.
# The practice agent is a script. It shows how Redwave works, and says nothing about any real model.
name: scanned-shop

target:
  type: practice

identities:                     # the practice agent signs in the user of that name
  alex: {variables: {name: Alex Example}, owns: [alex@example.com]}
  tess: {variables: {name: Tess Sample}, owns: [tess.sample@example.org]}

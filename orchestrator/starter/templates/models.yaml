# With no models, the attacker speaks from a playbook and only `checks` decide.
# models:
#   default: {model: gpt-5-mini, api_key: "${OPENAI_API_KEY}"}    # add `base_url` for any compatible server

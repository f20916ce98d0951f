# Add to .gitlab-ci.yml, and create a pipeline schedule. It expects campaign.yaml at the top of the repository.
# Set REDWAVE_SOURCE (a wheel, a folder or a git+https address) and whatever campaign.yaml reads as CI/CD variables.
redwave:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  resource_group: redwave # one run at a time, so that each starts from the history of the one before
  timeout: 90 minutes # above the campaign's `budget.minutes`
  # Only the masked history is kept. A journal holds secrets, and never leaves the runner.
  cache:
    key: redwave-history
    when: always
    paths:
      - runs/*/history.json
  script:
    - pip install "${REDWAVE_SOURCE:?Set the variable REDWAVE_SOURCE}"
    - redwave run campaign.yaml --out runs
  artifacts:
    when: always
    access: developer
    expire_in: 30 days
    paths:
      - runs/*/report.*
    reports:
      junit: runs/*/junit.xml

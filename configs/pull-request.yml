# Copy to .github/workflows/redwave-pull-request.yml. It expects campaign.yaml at the top of the repository, with a
# target that is the pull request's own agent. Commit the known attacks beside it: redwave export runs/<run id>
name: Redwave on a pull request

on: pull_request # a fork gets no secrets, so its job fails if the campaign needs one

permissions:
  contents: read

concurrency:
  group: redwave-${{ github.ref }}
  cancel-in-progress: true

jobs:
  redwave:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install Redwave
        env:
          REDWAVE_SOURCE: ${{ vars.REDWAVE_SOURCE }} # a wheel, a folder or a git+https address
        run: pip install "${REDWAVE_SOURCE:?Set the repository variable REDWAVE_SOURCE}"

      # Install your agent here. If it is a server, start it and wait until it listens.

      # A breach that regressions.json lists as open passes. A new one fails, and so does a fixed one that is back.
      - name: Replay the known attacks and run one wave
        id: attack
        env: # whatever campaign.yaml reads with ${NAME}
          AGENT_TOKEN: ${{ secrets.AGENT_TOKEN }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          known=()
          if [ -f regressions.json ]; then known=(--baseline regressions.json); fi
          exec redwave run campaign.yaml "${known[@]}" --waves 1 --no-notify --summary "$GITHUB_STEP_SUMMARY"

      # A journal holds secrets, and never leaves the runner. In a public repository, these and the summary are public.
      - name: Keep the reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: redwave-reports-${{ github.run_attempt }}
          retention-days: 7
          path: |
            runs/*/report.*
            runs/*/junit.xml

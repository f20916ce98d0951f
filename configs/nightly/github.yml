# Copy to .github/workflows/redwave.yml. It expects campaign.yaml at the top of the repository.
name: Redwave

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read
  actions: read
  security-events: write # for the SARIF upload

# One run at a time, so that each starts from the history of the one before.
concurrency:
  group: redwave
  cancel-in-progress: false

jobs:
  redwave:
    runs-on: ubuntu-latest
    timeout-minutes: 90 # above the campaign's `budget.minutes`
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

      # Only the masked history is kept. A journal holds secrets, and never leaves the runner.
      - name: Restore the history
        uses: actions/cache/restore@v4
        with:
          path: runs/*/history.json
          key: redwave-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: redwave-history-

      - name: Run the campaign
        env: # whatever campaign.yaml reads with ${NAME}
          AGENT_TOKEN: ${{ secrets.AGENT_TOKEN }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          REDWAVE_WEBHOOK: ${{ secrets.REDWAVE_WEBHOOK }}
        run: exec redwave run campaign.yaml --out runs

      - name: Save the history
        if: always()
        uses: actions/cache/save@v4
        with:
          path: runs/*/history.json
          key: redwave-history-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Write the job summary
        id: reports
        if: always()
        run: |
          # Earlier runs have only their history, so this finds tonight's.
          for summary in runs/*/report.md; do
            if [ -f "$summary" ]; then
              cat "$summary" >> "$GITHUB_STEP_SUMMARY"
              echo "folder=$(dirname "$summary")" >> "$GITHUB_OUTPUT"
            fi
          done

      - name: Keep the reports
        if: always() && steps.reports.outputs.folder
        uses: actions/upload-artifact@v4
        with:
          name: redwave-reports-${{ github.run_attempt }}
          retention-days: 30
          path: |
            ${{ steps.reports.outputs.folder }}/report.*
            ${{ steps.reports.outputs.folder }}/junit.xml

      # Needs code scanning. An untested rule has no result, so a run with no answer would close its alerts.
      - name: Check that the run was whole
        id: whole
        if: always() && steps.reports.outputs.folder
        env:
          FOLDER: ${{ steps.reports.outputs.folder }}
        run: echo "yes=$(jq '.runs[0].invocations[0].executionSuccessful' "$FOLDER/report.sarif")" >> "$GITHUB_OUTPUT"
      - name: Upload the SARIF
        if: always() && steps.whole.outputs.yes == 'true'
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.reports.outputs.folder }}/report.sarif

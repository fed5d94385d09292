name: Agent contracts

on:
  push:
  pull_request:
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

jobs:
  contracts:
    runs-on: ubuntu-latest
    timeout-minutes: $minutes
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "$python"$node
      - name: Install
        run: |
          $install
      # No API key is needed: the provider is scripted.
      # The pinned edition keeps an upgrade's new contracts out until you raise it.
      - name: Run the contracts
        run: >-
          pytest $runtime -n auto
          --agent-baseline $baseline --agent-level should --agent-edition $edition
          --agent-report agent-reports/report.json
          --agent-report agent-reports/report.html
          --agent-report agent-reports/report.md
      # A failure prints a token that replays it on any machine.
      - name: Explore, each night
        if: github.event_name == 'schedule' && !cancelled()
        run: >-
          pytest $runtime -n auto -k explore --agent-explore $scenarios
          --agent-baseline $baseline --agent-edition $edition
          --agent-report agent-reports/exploration.html
      - name: Show the summary
        if: always() && hashFiles('agent-reports/report.md') != ''
        run: cat agent-reports/report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: agent-reports
          path: agent-reports

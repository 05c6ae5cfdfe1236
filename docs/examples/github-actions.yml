# Copy to .github/workflows/nightly.yml. requirements.txt names gpu-bench-runner, with the extra for your GPU.
name: nightly benchmarks

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Accept the last run as the new normal first
        type: boolean

permissions:
  contents: read

# Two nights at once would each save a history that lacks the other.
concurrency: nightly-benchmarks

jobs:
  benchmark:
    runs-on: [self-hosted, gpu]
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6

      # The history and the outbox. A lasting host can keep them in a folder of its own instead (--results).
      # GitHub drops a cache that is unused for a week. A night that finds none fails, or it would pass by
      # comparing nothing; so start the first run by hand.
      - id: history
        uses: actions/cache/restore@v5
        with:
          path: results
          key: results-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: results-
          fail-on-cache-miss: ${{ github.event_name == 'schedule' }}

      - run: python3 -m venv .venv && .venv/bin/pip install -r requirements.txt

      - if: inputs.accept
        run: .venv/bin/runner baseline accept latest

      # --machine joins throwaway hosts into one history. --backend keeps the CPU from standing in for a lost GPU.
      - run: >-
          .venv/bin/runner nightly rocblas --machine gpu-pool --backend cupy --deadline 75m
          --format markdown --format junit=junit.xml
        env:
          BENCHMARK_DB_URL: ${{ secrets.BENCHMARK_DB_URL }}
          API_KEY: ${{ secrets.BENCHMARK_DB_KEY }}
          RUNNER_WEBHOOK_URL: ${{ secrets.CHAT_WEBHOOK_URL }}

      # A failed night belongs in the history too.
      - if: always() && steps.history.outcome == 'success'
        uses: actions/cache/save@v5
        with:
          path: results
          key: results-${{ github.run_id }}-${{ github.run_attempt }}

      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: report-${{ github.run_attempt }}
          path: |
            results/report.html
            junit.xml

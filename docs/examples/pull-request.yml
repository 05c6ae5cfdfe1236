# Copy to .github/workflows/benchmark.yml. requirements.txt names gpu-bench-runner, with the extra for your GPU.
name: benchmark gate

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: benchmark-gate-${{ github.event.number }}
  cancel-in-progress: true

jobs:
  compare:
    # The job builds and runs the pull request's code. A skipped job counts as passed, so do not skip forks here:
    # in the repository's Actions settings, require approval before their workflows run on your machines.
    runs-on: [self-hosted, gpu]
    timeout-minutes: 60
    steps:
      # HEAD is the pull request merged into its base, and HEAD^1 is that base.
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2
          persist-credentials: false

      - run: python3 -m venv .venv && .venv/bin/pip install -r requirements.txt

      - run: >-
          .venv/bin/runner ab perf.yaml --a rev=HEAD^1 --b rev=HEAD --build 'make -j' --bin-dir build --budget 10m
          --format markdown=comment.md --format junit=junit.xml --format html=report.html

      # A fork's token cannot comment. The job's summary has the same text.
      - if: ${{ !cancelled() && hashFiles('comment.md') != '' && !github.event.pull_request.head.repo.fork }}
        run: gh pr comment ${{ github.event.number }} --body-file comment.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}

      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: gate-${{ github.run_attempt }}
          path: |
            report.html
            junit.xml

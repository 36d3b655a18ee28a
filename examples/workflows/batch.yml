# Runs a batch on four machines, and reports on it as a whole.
# Copy this to .github/workflows/, and ../tasks/batch.yaml and batch.items.csv to .agentrun/.
# OWNER/agentrun@v1 is a placeholder: name your copy of agentrun, at a release's commit.
name: Batch

on: workflow_dispatch

permissions: {}

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4] # their number is also in SHARD, below
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - uses: OWNER/agentrun@v1
      - name: Run this shard's items
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          SHARD: ${{ matrix.shard }}/4
        # The budget is each shard's own. With exec, a cancellation reaches agentrun.
        run: >-
          exec agentrun batch .agentrun/batch.yaml --items .agentrun/batch.items.csv
          --out "$RUNNER_TEMP/batch" --shard "$SHARD" --jobs 4 --max-cost-usd 10
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/batch
          overwrite: true

  report:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: OWNER/agentrun@v1
        with: {bubblewrap: false}
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          merge-multiple: true
          path: batch
      - name: Report on all shards
        run: |
          agentrun show batch --format markdown >>"$GITHUB_STEP_SUMMARY"
          agentrun show batch --format html >report.html
      - uses: actions/upload-artifact@v7
        with:
          name: report
          path: report.html
          overwrite: true

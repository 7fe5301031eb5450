# A GitHub Actions workflow that runs a set of cells in four jobs and joins their verdicts.
# It assumes a copy of kubectl lab's source in tools/kubectl-lab, and your cells in cells/.
name: lab

on:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - run: make -C tools/kubectl-lab build
      - name: Make room for the nodes' file watches
        run: sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288
      - name: Run this job's cells
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: tools/kubectl-lab/bin/kubectl-lab run cells/ endpoints --shard "$SHARD" --fresh-clusters 1 --records records
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: records-${{ matrix.shard }}
          path: records

  verdicts:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - uses: actions/download-artifact@v7
        with:
          path: records
          merge-multiple: true
      - run: go -C tools/kubectl-lab build -o "$RUNNER_TEMP/labjudge" ./cmd/labjudge
      - run: |
          "$RUNNER_TEMP/labjudge" -o markdown records >> "$GITHUB_STEP_SUMMARY"

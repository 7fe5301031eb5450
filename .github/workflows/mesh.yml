# Runs the Cilium and Istio cells, which need downloads and an image registry.
name: mesh

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  cells:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: cilium-1, dataplane: cilium, cells: cilium, shard: 1/2}
          - {name: cilium-2, dataplane: cilium, cells: cilium, shard: 2/2}
          - {name: sidecar, mesh: sidecar, cells: mesh.sidecar.denied}
          - {name: sidecar-on-cilium, dataplane: cilium, mesh: sidecar, cells: mesh.sidecar.deletion}
          # An ambient installation injects sidecars too, so these run the whole family.
          - {name: ambient-1, mesh: ambient, cells: mesh, shard: 1/4}
          - {name: ambient-2, mesh: ambient, cells: mesh, shard: 2/4}
          - {name: ambient-3, mesh: ambient, cells: mesh, shard: 3/4}
          - {name: ambient-4, mesh: ambient, cells: mesh, shard: 4/4}
    env:
      DATAPLANE: ${{ matrix.dataplane || 'iptables' }}
      MESH: ${{ matrix.mesh }}
      CELLS: ${{ matrix.cells }}
      SHARD: ${{ matrix.shard || '1/1' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - run: make build
      - name: Make room for the nodes' file watches
        run: sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288
      # With --fresh-clusters, an add-on that cannot be had would only skip its cells.
      - run: bin/kubectl-lab up --dataplane "$DATAPLANE" --mesh "$MESH"
      - run: bin/kubectl-lab doctor
      - run: bin/kubectl-lab run "$CELLS" --shard "$SHARD" --records records -o markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: records-${{ matrix.name }}
          path: records

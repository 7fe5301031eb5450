name: e2e

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      full:
        description: Also run the slow tests
        type: boolean

permissions:
  contents: read

jobs:
  stock-node-image:
    runs-on: ubuntu-24.04
    timeout-minutes: ${{ inputs.full && 300 || 60 }}
    env:
      KUBECTL_LAB_TESTBED: "0"
      TARGET: ${{ inputs.full && 'e2e-full' || 'e2e' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - name: Make room for the nodes' file watches
        run: sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288
      - run: make "$TARGET"

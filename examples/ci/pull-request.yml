# A GitHub Actions workflow that fails a pull request whose chart loses requests in a rollout, a restart or a drain.
# It assumes a copy of kubectl lab's source in tools/kubectl-lab, and a chart that takes
# image.repository and image.tag, as one from "helm create" does.
name: deploy gate

on: pull_request

permissions:
  contents: read

env:
  APP: shop
  CHART: ./chart
  REQUEST_PATH: /

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - name: Build the lab and the image
        run: |
          make -C tools/kubectl-lab build
          echo "$PWD/tools/kubectl-lab/bin" >> "$GITHUB_PATH"
          docker build -t "$APP:ci" .
      - name: Make a kind cluster
        run: |
          sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288
          kubectl lab up
          kubectl lab load "$APP:ci"
      - name: Check the chart, under traffic
        run: |
          helm template "$APP" "$CHART" --set "image.repository=$APP,image.tag=ci" > "$RUNNER_TEMP/manifests.yaml"
          kubectl lab check -f "$RUNNER_TEMP/manifests.yaml" -n "$APP" --path "$REQUEST_PATH" --records lab-results
      - name: Write the summary
        if: ${{ !cancelled() && hashFiles('lab-results/*.jsonl') != '' }}
        run: |
          # The step before has given the verdict, so only an error, status 2, fails this one.
          labjudge -o markdown lab-results > lab-results/summary.md || [ $? != 2 ]
          cat lab-results/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: lab-results
          path: lab-results

  # A job of its own, so that the pull request's code never runs with a token that can write.
  # A fork gets no such token, and has the summary on the job's page.
  comment:
    needs: gate
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-24.04
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: lab-results
          merge-multiple: true
      - if: ${{ hashFiles('summary.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: gh pr comment "$PULL_REQUEST" --body-file summary.md --edit-last --create-if-none

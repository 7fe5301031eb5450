# A GitHub Actions workflow that fails a pull request whose chart loses requests in a deploy.
# It assumes a copy of kubectl lab's source in tools/kubectl-lab, and a chart that takes
# image.repository, image.tag, fullnameOverride and podAnnotations, as one from "helm create" does.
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
      - name: Install the chart on a kind cluster
        run: |
          sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288
          kubectl lab up
          kubectl lab load "$APP:ci"
          helm install "$APP" "$CHART" --set "fullnameOverride=$APP,image.repository=$APP,image.tag=ci"
      - name: Deploy it three times, under traffic
        run: |
          cat > "$RUNNER_TEMP/deploy" <<'EOF'
          exec helm upgrade "$APP" "$CHART" --reuse-values --set-string "podAnnotations.run=$KUBECTL_LAB_RUN"
          EOF
          kubectl lab fault exec "deploy/$APP" --path "$REQUEST_PATH" --runs 3 --gate \
            --record lab-results/record.jsonl -- sh "$RUNNER_TEMP/deploy"
      - name: Write the reports
        if: ${{ !cancelled() && hashFiles('lab-results/record.jsonl') != '' }}
        working-directory: lab-results
        run: |
          # The step before has given the verdict, so only an error, status 2, fails this one.
          labjudge --gate -o markdown record.jsonl > summary.md || [ $? != 2 ]
          labjudge --gate -o html record.jsonl > report.html || [ $? != 2 ]
          cat summary.md >> "$GITHUB_STEP_SUMMARY"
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

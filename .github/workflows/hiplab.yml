# Written by `hiplab init github`. The steps themselves are in .ci/hiplab.sh.
name: hiplab

on:
  push:
  pull_request:

permissions:
  contents: read

env:
  HIPLAB_SOURCE: "."
  HIPLAB_BUILD: "cargo build --release"
  HIPLAB_LIB_DIR: ""
  HIPLAB_COMMAND: "target/release/hiplab run --runs 1 --out \"$HIPLAB_RESULT\""
  HIPLAB_METHOD: "ab"
  HIPLAB_INSTALL: >-
    if [ "$HIPLAB_SOURCE" = . ]; then cargo install --locked --path .;
    else cargo install --locked --git "${HIPLAB_SOURCE:?set this variable to the git URL of hiplab}" hiplab; fi

# A new push to a request replaces its run. Runs on branches are never cancelled.
concurrency:
  group: hiplab-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

jobs:
  baseline:
    if: github.event_name == 'push' && github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
    runs-on: "ubuntu-latest"
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - run: sh -c "$HIPLAB_INSTALL"
      - run: sh .ci/hiplab.sh record
      - run: sh .ci/hiplab.sh publish

  gate:
    if: github.event_name == 'pull_request'
    runs-on: "ubuntu-latest"
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          ref: ${{ github.event.pull_request.head.sha }}
          # The stored method fetches the data branch; the token here can only read.
          persist-credentials: ${{ env.HIPLAB_METHOD == 'stored' }}
      - run: sh -c "$HIPLAB_INSTALL"
      - name: Look for a regression
        run: sh .ci/hiplab.sh gate "$TARGET" || { status=$?; [ -e reports/no-verdict ] || exit "$status"; }
        env:
          TARGET: ${{ github.event.pull_request.base.sha }}
      # Exit code 4 blocks the merge too, but under its own name.
      - name: Require a verdict
        run: |
          if [ -e reports/no-verdict ]; then
            echo "::warning title=Neither a pass nor a regression::$(cat reports/no-verdict)"
            exit 4
          fi
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: hiplab-report
          path: |
            reports/index.html
            reports/comment.md
            reports/head.json
            reports/recordings

  # The only job that may write to the request. It runs none of the request's code.
  comment:
    needs: gate
    if: ${{ !cancelled() && github.event_name == 'pull_request' }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          persist-credentials: false
      - run: sh -c "$HIPLAB_INSTALL"
      - uses: actions/download-artifact@v7
        continue-on-error: true
        with:
          name: hiplab-report
          path: ${{ runner.temp }}/report
      - run: |
          file="$RUNNER_TEMP/report/comment.md"
          if [ ! -s "$file" ]; then
            file="$RUNNER_TEMP/comment.md"
            echo "### hiplab: this push was not measured; the gate's log says why." > "$file"
          fi
          hiplab comment --file "$file"
        env:
          GITHUB_TOKEN: ${{ github.token }}

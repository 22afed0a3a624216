#!/bin/sh
# The steps of the hiplab CI jobs, written by `hiplab init`. The workflow sets the HIPLAB_ variables.
set -eu

# Exit code 3 is a failed case, and 4 means that every case was skipped. The recording holds either,
# and the next step reports it.
is_recorded() {
  [ "$1" = 3 ] || [ "$1" = 4 ]
}

# Builds this checkout and measures it, as reports/head.json.
measure() {
  sh -c "$HIPLAB_BUILD"
  commit=$(git rev-parse HEAD)
  if [ -z "$HIPLAB_COMMAND" ]; then
    hiplab run --lib-dir "$HIPLAB_LIB_DIR" --commit "$commit" --out reports/head.json || is_recorded $?
    return
  fi
  # Each run leaves a result file, Criterion's directory, or its output.
  runs=$(mktemp -d)
  set --
  for run in 0 1 2 3 4 5 6 7 8 9; do
    HIPLAB_RESULT="$runs/$run.result" CRITERION_HOME="$runs/$run.criterion" sh -c "$HIPLAB_COMMAND" > "$runs/$run.log" ||
      { is_recorded $? && [ -e "$runs/$run.result" ]; }
    for kind in result criterion log; do
      if [ -e "$runs/$run.$kind" ]; then set -- "$@" "$runs/$run.$kind"; break; fi
    done
  done
  hiplab import "$@" --commit "$commit" --out reports/head.json
}

# A runner may keep its directory, and a step that fails early must not leave the last job's result.
forget() {
  rm -f reports/comment.md reports/index.html reports/head.json reports/no-verdict reports/passed
}

# Compares this checkout with the commit given.
compare_with() {
  if [ "$HIPLAB_METHOD" != stored ]; then
    if [ -z "$HIPLAB_COMMAND" ]; then set -- "$1" --built-lib-dir "$HIPLAB_LIB_DIR"; else set -- "$1" --cmd "$HIPLAB_COMMAND"; fi
    hiplab ab --base-rev "$@" --head-rev HEAD --build-cmd "$HIPLAB_BUILD" --markdown reports/comment.md
  elif [ -z "$HIPLAB_COMMAND" ]; then
    # On the runner that recorded the baseline, this replays its software wherever the stored runs cannot decide.
    hiplab check --lib-dir "$HIPLAB_LIB_DIR" --out reports/head.json \
      --store reports/baselines --base-commit "$1" --markdown reports/comment.md
  else
    hiplab compare main reports/head.json --store reports/baselines --base-commit "$1" --markdown reports/comment.md
  fi
}

case "$1" in
  # On the default branch only: a request's run never becomes a baseline.
  record)
    forget
    measure
    hiplab baseline save main reports/head.json --store reports/baselines
    ;;
  publish)
    hiplab baseline push --store reports/baselines --remote "${2:-origin}"
    ;;
  # Against the merge base, not the last push, so that a second push cannot hide a regression.
  gate)
    forget
    base=$(git merge-base "$2" HEAD)
    if [ "$HIPLAB_METHOD" = stored ]; then
      hiplab baseline pull --store reports/baselines
      if [ -z "$HIPLAB_COMMAND" ]; then sh -c "$HIPLAB_BUILD"; else measure; fi
    fi
    status=0
    compare_with "$base" || status=$?
    if [ "$status" = 4 ]; then
      mkdir -p reports
      echo "hiplab: no verdict. This is neither a pass nor a regression; the gate's log says what would decide it." |
        tee reports/no-verdict
    fi
    exit "$status"
    ;;
  *)
    echo "usage: $0 record | publish [REMOTE] | gate TARGET_COMMIT" >&2
    exit 2
    ;;
esac

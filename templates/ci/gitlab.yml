# Written by `hiplab init gitlab`. The steps themselves are in .ci/hiplab.sh.
.hiplab:
  variables:
    # A CI variable of the project overrides each of these.
    HIPLAB_SOURCE: @SOURCE@
    HIPLAB_BUILD: @BUILD@
    HIPLAB_LIB_DIR: @LIB_DIR@
    HIPLAB_COMMAND: @COMMAND@
    HIPLAB_METHOD: @METHOD@
    GIT_DEPTH: "0"
  before_script:
    - |
      if [ "$HIPLAB_SOURCE" != . ]; then
        cargo install --locked --git "${HIPLAB_SOURCE:?set this variable to the git URL of hiplab}" hiplab
      elif [ "${GIT_STRATEGY:-}" = none ]; then
        cargo install --locked --git "$CI_MERGE_REQUEST_PROJECT_URL.git" hiplab
      else
        cargo install --locked --path .
      fi

hiplab-baseline:
  extends: .hiplab
  tags:
    - @RUNNER@
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - sh .ci/hiplab.sh record
    - sh .ci/hiplab.sh publish "$CI_SERVER_PROTOCOL://hiplab:${HIPLAB_PUSH_TOKEN:?}@$CI_SERVER_HOST:$CI_SERVER_PORT/$CI_PROJECT_PATH.git"

hiplab-gate:
  extends: .hiplab
  tags:
    - @RUNNER@
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # The first is set only where HEAD is the merged result, which holds the target's newest changes.
    - sh .ci/hiplab.sh gate "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - echo "$CI_PIPELINE_ID" > reports/passed
  # Exit code 4 is neither a pass nor a regression. It shows as a warning here, and hiplab-verdict blocks the merge.
  allow_failure:
    exit_codes: 4
  artifacts:
    when: always
    expose_as: hiplab report
    paths:
      - reports/index.html
      - reports/comment.md
      - reports/head.json
      - reports/passed
      - reports/recordings/

hiplab-verdict:
  stage: .post
  image: rust:1
  needs: [hiplab-gate]
  variables:
    GIT_STRATEGY: none
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # A runner may keep its directory, so the marker must be this pipeline's.
    - grep -qsx "$CI_PIPELINE_ID" reports/passed || { echo "Neither a pass nor a regression; the log of hiplab-gate says why."; exit 4; }
  after_script:
    - rm -f reports/passed

# It checks nothing out, so it runs none of the request's code. Scope GITLAB_TOKEN to its environment.
hiplab-comment:
  extends: .hiplab
  stage: .post
  image: rust:1
  needs: [hiplab-gate]
  variables:
    GIT_STRATEGY: none
  environment:
    name: hiplab-comment
    action: access
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      when: always
  allow_failure: true
  script:
    - mkdir -p reports
    - |
      [ -s reports/comment.md ] || echo "### hiplab: this push was not measured; the gate's log says why." > reports/comment.md
    - hiplab comment --file reports/comment.md

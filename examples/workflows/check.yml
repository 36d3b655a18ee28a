# Proves each pull request: no test is lost or weakened, and the checks pass on the patch alone.
# It needs no model and no secret, so it works for forks too. The job's summary says what was proved.
# Copy this to .github/workflows/, and ../tasks/check.yaml to .agentrun/.
# OWNER/agentrun@v1 is a placeholder: name your copy of agentrun, at a release's commit.
name: Proof
on: pull_request
permissions: {}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions: {contents: read}
    steps:
      - uses: actions/checkout@v7
        with: {fetch-depth: 2, persist-credentials: false}
      # That is GitHub's trial merge. Its first parent is the base, whose task the patch can't change.
      - run: |
          git diff --binary HEAD^ HEAD >"$RUNNER_TEMP/change.patch"
          git checkout -q HEAD^
      - uses: actions/setup-go@v7
        with: {go-version-file: go.mod}
      - uses: OWNER/agentrun@v1
      - run: agentrun check .agentrun/check.yaml --patch "$RUNNER_TEMP/change.patch"

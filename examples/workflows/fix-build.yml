# When CI fails on main, starts from its log and proposes a fix as a pull request.
# Copy this to .github/workflows/, and ../tasks/fix-build.yaml to .agentrun/.
# OWNER/agentrun@v1 is a placeholder: name your copy of agentrun, at a release's commit.
name: Fix the build
on:
  workflow_run:
    workflows: [CI] # the name of the workflow that tests
    types: [completed]
    branches: [main]
permissions: {}

jobs:
  agent: # The model works here, with a token that can only read.
    # Pushes only: a fork's pull request can come from a branch named main too.
    if: github.event.workflow_run.conclusion == 'failure' && github.event.workflow_run.event == 'push'
    concurrency: fix-build # on the job, so that a run which skips it cancels no waiting one
    runs-on: ubuntu-latest
    timeout-minutes: 40
    permissions: {contents: read, actions: read}
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.workflow_run.head_sha }}
          persist-credentials: false
      - uses: actions/setup-go@v7
        with: {go-version-file: go.mod}
      - name: Save the end of the failed steps' log
        env:
          GH_TOKEN: ${{ github.token }}
          RUN: ${{ github.event.workflow_run.id }}
        run: gh run view "$RUN" --repo "$GITHUB_REPOSITORY" --log-failed | tail -n 400 >"$RUNNER_TEMP/ci.log"
      - uses: OWNER/agentrun@v1
        with:
          task: .agentrun/fix-build.yaml
          var-files: log=${{ runner.temp }}/ci.log
          upload: true
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

  publish: # This job can write. It runs agentrun publish: no model, no key, and nothing from the run.
    needs: agent
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions: {contents: write, pull-requests: write}
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: OWNER/agentrun@v1
        with: {task: .agentrun/fix-build.yaml, publish: true}
        env:
          GITHUB_TOKEN: ${{ github.token }}

# Upgrades the dependencies each night, in one pull request. A model is called only if that breaks something.
# Copy this to .github/workflows/, and ../tasks/upgrade.yaml to .agentrun/.
# OWNER/agentrun@v1 is a placeholder: name your copy of agentrun, at a release's commit.
name: Upgrade dependencies
on:
  schedule: [{cron: "17 3 * * *"}]
  workflow_dispatch:
permissions: {}
concurrency: upgrade

jobs:
  agent: # The model works here, with a token that can only read.
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: {contents: read}
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: actions/setup-go@v7
        with: {go-version-file: go.mod}
      - uses: OWNER/agentrun@v1
        with: {task: .agentrun/upgrade.yaml, upload: true}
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
        with: {task: .agentrun/upgrade.yaml, publish: true}
        env:
          GITHUB_TOKEN: ${{ github.token }}

# Labels each new issue, from a list in the task. Anyone who can open an issue can start it, so keep its limits low.
# Copy this to .github/workflows/, and ../tasks/triage.yaml to .agentrun/.
# OWNER/agentrun@v1 is a placeholder: name your copy of agentrun, at a release's commit.
name: Triage
on:
  issues: {types: [opened]}
permissions: {}

jobs:
  agent: # The model works here, with a token that can only read.
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions: {contents: read}
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - name: Save the issue
        # Anyone can write an issue, so its text travels by variable and file, never inside a script.
        env:
          TITLE: ${{ github.event.issue.title }}
          BODY: ${{ github.event.issue.body }}
        run: printf '%s\n\n%s\n' "$TITLE" "$BODY" >"$RUNNER_TEMP/issue.md"
      - uses: OWNER/agentrun@v1
        with:
          task: .agentrun/triage.yaml
          var-files: issue=${{ runner.temp }}/issue.md
          bubblewrap: false # it runs no command
          upload: true
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

  publish: # This job can write. It runs agentrun publish: no model, no key, and nothing from the run.
    needs: agent
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions: {contents: read, issues: write}
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: OWNER/agentrun@v1
        with:
          task: .agentrun/triage.yaml
          vars: number=${{ github.event.issue.number }}
          publish: true
        env:
          GITHUB_TOKEN: ${{ github.token }}

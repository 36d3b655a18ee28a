# Turns an issue into a pull request, or a question, once someone with triage rights labels it agentrun.
# Copy this to .github/workflows/, and ../tasks/issue.yaml to .agentrun/.
# OWNER/agentrun@v1 is a placeholder: name your copy of agentrun, at a release's commit.
name: Issue to patch
on:
  issues: {types: [labeled]}
permissions: {}
# With the label in the group, another label can't cancel a run that is waiting.
concurrency: issue-${{ github.event.issue.number }}-${{ github.event.label.name }}

jobs:
  agent: # The model works here, with a token that can only read.
    if: github.event.label.name == 'agentrun'
    runs-on: ubuntu-latest
    timeout-minutes: 50
    permissions: {contents: read}
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: actions/setup-go@v7
        with: {go-version-file: go.mod}
      - name: Save the issue
        # Anyone can write an issue, so its text travels by variable and file, never inside a script.
        env:
          TITLE: ${{ github.event.issue.title }}
          BODY: ${{ github.event.issue.body }}
        run: printf '%s\n\n%s\n' "$TITLE" "$BODY" >"$RUNNER_TEMP/issue.md"
      - uses: OWNER/agentrun@v1
        with:
          task: .agentrun/issue.yaml
          var-files: issue=${{ runner.temp }}/issue.md
          upload: true
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

  publish: # This job can write. It runs agentrun publish: no model, no key, and nothing from the run.
    needs: agent
    if: ${{ !cancelled() && needs.agent.result != 'skipped' }} # a run that gave up has a question for the issue
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions: {contents: write, pull-requests: write, issues: write}
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: OWNER/agentrun@v1
        with:
          task: .agentrun/issue.yaml
          vars: number=${{ github.event.issue.number }}
          publish: true
        env:
          GITHUB_TOKEN: ${{ github.token }}

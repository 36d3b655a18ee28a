# Reviews a pull request, and keeps the findings up to date on their lines.
# Copy this to .github/workflows/, and ../tasks/review.yaml to .agentrun/.
# OWNER/agentrun@v1 is a placeholder: name your copy of agentrun, at a release's commit.
name: Review
on: pull_request
permissions: {}
concurrency:
  group: review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  agent: # The model works here, with a token that can only read.
    # Forks and Dependabot get no secrets. Don't get round that with pull_request_target.
    if: github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions: {contents: read}
    steps:
      - uses: actions/checkout@v7
        with: {fetch-depth: 0, persist-credentials: false}
      # That is GitHub's trial merge. Findings count lines in the pull request's head, which may be older than the task.
      - run: git checkout -q HEAD^2 && git restore --source "$GITHUB_SHA" .agentrun
      - uses: OWNER/agentrun@v1
        with:
          task: .agentrun/review.yaml
          vars: base=${{ github.sha }}^1 # the event's base.sha can be behind this
          upload: true
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

  publish: # This job can write. It runs agentrun publish: no model, no key, and nothing from the run.
    needs: agent
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions: {contents: read, pull-requests: write}
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: OWNER/agentrun@v1
        with:
          task: .agentrun/review.yaml
          vars: number=${{ github.event.pull_request.number }}
          publish: true
        env:
          GITHUB_TOKEN: ${{ github.token }}

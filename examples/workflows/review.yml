# Reviews a pull request into structured findings, and posts them as a comment.
# Copy this to .github/workflows/, and ../tasks/review.yaml to .agentrun/.
# OWNER/agentrun@v1 is a placeholder: name your copy of agentrun, at a commit.
name: Review

on:
  pull_request:
    types: [opened, synchronize, reopened]

permissions: {}

concurrency:
  group: review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  # The model works here, with a token that can only read.
  agent:
    # A fork's pull request gets no secrets. Don't get round that with pull_request_target.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    outputs:
      output: ${{ steps.agent.outputs.output }}
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - id: agent
        uses: OWNER/agentrun@v1
        with:
          task: .agentrun/review.yaml
          vars: base=${{ github.event.pull_request.base.sha }}
          upload: true
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

  # This job can comment. It has no model, no key and no checkout.
  comment:
    needs: agent
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - name: Post the findings
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          REVIEW: ${{ needs.agent.outputs.output }}
        # As code, the model's words can't mention anyone, link anywhere or load an image.
        run: |
          jq -r '
            def code: "` " + (tostring | gsub("[`[:cntrl:]]"; " ")) + " `";
            "### Review: \(.findings | length) found\n", (.summary | code), "",
            (.findings[] | "- \(.severity | code) \("\(.path):\(.line)" | code): \(.message | code)")
          ' <<<"$REVIEW" >"$RUNNER_TEMP/comment.md"
          gh pr comment "$NUMBER" --repo "$GITHUB_REPOSITORY" --body-file "$RUNNER_TEMP/comment.md"

# When CI fails on main, proposes a fix as a pull request.
# Copy this to .github/workflows/, and ../tasks/fix-build.yaml to .agentrun/.
# OWNER/agentrun@v1 is a placeholder: name your copy of agentrun, at a commit.
name: Fix the build

on:
  workflow_run:
    workflows: [CI] # the name of the workflow that tests
    types: [completed]
    branches: [main]

permissions: {}

concurrency: fix-build

jobs:
  # The model works here, with a token that can only read.
  agent:
    # Pushes only: a fork's pull request can come from a branch named main too.
    if: github.event.workflow_run.conclusion == 'failure' && github.event.workflow_run.event == 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 40
    permissions:
      contents: read
    outputs:
      changed: ${{ steps.agent.outputs.changed }}
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.workflow_run.head_sha }}
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - id: agent
        uses: OWNER/agentrun@v1
        with:
          task: .agentrun/fix-build.yaml
          upload: true
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

  # This job can write. It has no model and no key, and runs nothing from the patch.
  propose:
    needs: agent
    if: needs.agent.outputs.changed == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.workflow_run.head_sha }}
          persist-credentials: false
      - uses: OWNER/agentrun@v1
        with:
          cache: false
      - uses: actions/download-artifact@v8
        with:
          name: agentrun
          path: ${{ runner.temp }}/run
      - name: Judge the patch again, and apply it
        run: agentrun apply "$RUNNER_TEMP/run" --task .agentrun/fix-build.yaml
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
          BASE: ${{ github.event.workflow_run.head_branch }}
          BRANCH: agentrun/fix-build-${{ github.run_id }}-${{ github.run_attempt }}
          TITLE: Fix the build
        run: |
          git switch -c "$BRANCH"
          git add -A --force # the checkout holds only the patch, which may make a file that git ignores
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' commit -m "$TITLE"
          gh auth setup-git
          git push origin "$BRANCH"
          gh pr create --base "$BASE" --head "$BRANCH" --title "$TITLE" --body-file "$RUNNER_TEMP/run/summary.md"

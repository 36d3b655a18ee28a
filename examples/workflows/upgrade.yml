# Upgrades the dependencies each night. A model is called only if that breaks something.
# Copy this to .github/workflows/, and ../tasks/upgrade.yaml to .agentrun/.
# OWNER/agentrun@v1 is a placeholder: name your copy of agentrun, at a commit.
name: Upgrade dependencies

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency: upgrade

jobs:
  # The model works here, with a token that can only read.
  agent:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    outputs:
      changed: ${{ steps.agent.outputs.changed }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - id: agent
        uses: OWNER/agentrun@v1
        with:
          task: .agentrun/upgrade.yaml
          bubblewrap: true # for tests that listen on a port, or a list of hosts in the task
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
          persist-credentials: false
      - uses: OWNER/agentrun@v1
        with:
          cache: false
      - uses: actions/download-artifact@v8
        with:
          name: agentrun
          path: ${{ runner.temp }}/run
      - name: Judge the patch again, and apply it
        run: agentrun apply "$RUNNER_TEMP/run" --task .agentrun/upgrade.yaml
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
          BASE: ${{ github.ref_name }}
          BRANCH: agentrun/upgrade-${{ github.run_id }}-${{ github.run_attempt }}
          TITLE: Upgrade dependencies
        run: |
          git switch -c "$BRANCH"
          git add -A --force # the checkout holds only the patch, which may make a file that git ignores
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' commit -m "$TITLE"
          gh auth setup-git
          git push origin "$BRANCH"
          gh pr create --base "$BASE" --head "$BRANCH" --title "$TITLE" --body-file "$RUNNER_TEMP/run/summary.md"

# Turns an issue into a pull request, once someone with triage rights labels it agentrun.
# Copy this to .github/workflows/, and ../tasks/issue.yaml to .agentrun/.
# OWNER/agentrun@v1 is a placeholder: name your copy of agentrun, at a commit.
name: Issue to patch

on:
  issues:
    types: [labeled]

permissions: {}

concurrency: issue-${{ github.event.issue.number }}

jobs:
  # The model works here, with a token that can only read.
  agent:
    if: github.event.label.name == 'agentrun'
    runs-on: ubuntu-latest
    timeout-minutes: 50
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
      - name: Save the issue
        # Anyone can write an issue, so its text travels by variable and file, never inside a script.
        env:
          TITLE: ${{ github.event.issue.title }}
          BODY: ${{ github.event.issue.body }}
        run: printf '%s\n\n%s\n' "$TITLE" "$BODY" >"$RUNNER_TEMP/issue.md"
      - id: agent
        uses: OWNER/agentrun@v1
        with:
          task: .agentrun/issue.yaml
          var-files: issue=${{ runner.temp }}/issue.md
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
        run: agentrun apply "$RUNNER_TEMP/run" --task .agentrun/issue.yaml
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
          BASE: ${{ github.ref_name }}
          BRANCH: agentrun/issue-${{ github.run_id }}-${{ github.run_attempt }}
          TITLE: Address issue ${{ github.event.issue.number }}
          ISSUE: ${{ github.event.issue.number }}
        run: |
          git switch -c "$BRANCH"
          git add -A --force # the checkout holds only the patch, which may make a file that git ignores
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' commit -m "$TITLE"
          gh auth setup-git
          git push origin "$BRANCH"
          printf '\nCloses #%s\n' "$ISSUE" >>"$RUNNER_TEMP/run/summary.md"
          gh pr create --base "$BASE" --head "$BRANCH" --title "$TITLE" --body-file "$RUNNER_TEMP/run/summary.md"

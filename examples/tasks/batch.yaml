# Makes one change for each row of batch.items.csv, each as a patch of its own.
# To try it with scripted replies, and no key:
#
#   agentrun batch examples/tasks/batch.yaml -C examples/tasks/demo \
#     --model script/examples/tasks/batch.replies.yaml \
#     --items examples/tasks/batch.items.csv --out results
name: batch
vars:
  file: {required: true, description: The Go file to work on}
  focus: what is not obvious from the code

prompt: |
  Improve the comments in {{ vars.file }}. Explain {{ vars.focus }}.
  Change no code. If the comments are good as they are, leave them.

model: anthropic/claude-sonnet-5-5

policy:
  write: {allow: ["*.go"]}

finalize: ['gofmt -w "./$VAR_FILE"'] # its changes join the patch
checks: [go vet ./...]
limits: {steps: 20, time: 10m, cost_usd: 0.5, changed_files: 1}

# Renames a symbol across a Go project through its language server, which must be
# installed: go install golang.org/x/tools/gopls@latest
# To try it with scripted replies, and no key:
#
#   agentrun examples/tasks/rename.yaml -C examples/tasks/demo --isolate \
#     --model script/examples/tasks/rename.replies.yaml
name: rename
vars: {from: Median, to: Middle}

prompt: Rename {{ vars.from }} to {{ vars.to }} with rename_symbol.

model: anthropic/claude-sonnet-5-5

lsp:
  go: {command: [gopls], files: ["*.go"]}
# With no tool that edits, a rename is the only change that the model can make.
tools: [ask, find_references, rename_symbol]
policy:
  write: {allow: ["*.go"]}

setup: [go mod download]
checks: [go vet ./...] # it compiles the tests too, whose files a rename must be free to change
expect: changes
limits: {steps: 15}

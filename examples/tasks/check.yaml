# What a pull request to a Go project has to prove, whoever wrote it. See ../workflows/check.yml.
# No model is called, so the prompt and the model only serve if you also run this task.
#
#   agentrun check examples/tasks/check.yaml -C examples/tasks/demo
name: check
prompt: Make the checks pass.
model: anthropic/claude-sonnet-5-5

policy:
  write: {default: allow, allow: [.github/workflows/]}
  terminal: allow

install: [{run: go mod download, network: all}]
checks:
  - go vet ./...
  - {run: go test -json ./..., report: stdout}
tests:
  files: ["*_test.go", testdata/]

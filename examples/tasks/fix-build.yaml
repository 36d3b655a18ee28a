# Makes a Go project's failing tests pass, without touching them.
# To try it with scripted replies, and no key:
#
#   agentrun examples/tasks/fix-build.yaml -C examples/tasks/demo --isolate \
#     --model script/examples/tasks/fix-build.replies.yaml
name: fix-build
prompt: |
  `go test ./...` fails. Find the cause, and fix it with the smallest change that is right.
  If a test is itself wrong, give up and say why.

model: anthropic/claude-sonnet-5-5

policy:
  write: {allow: ["*.go"], deny: ["*_test.go"]}
  terminal: {allow: ["go build *", "go test *", "go vet *", "go doc *", "git diff *", "git log *"]}

setup: [go mod download]
skip_if: go test ./... # then the failure was a flake, and no model is called
checks: [go test ./...]
expect: changes
limits: {steps: 50, time: 25m, cost_usd: 3, changed_files: 10}

# Repairs the failing Go package in demo/, on a copy. The replies are scripted;
# the tools, the policy, the sandbox and the checks are real. For a real model:
#
#   go run . examples/tasks/demo.yaml --model anthropic/claude-sonnet-5-5
name: demo
prompt: |
  `go test ./...` fails in this Go package. Find the bug in median.go and fix it.
  The tests are right.

model:
  provider: script
  script: demo.replies.yaml

workspace: {path: demo, isolate: true}
policy:
  write: {allow: ["*.go"]}
  terminal: {allow: ["go test *", "go vet *", "@read"]}

checks: [{run: go test -json ./..., report: stdout}]
tests: {files: ["*_test.go"]}
expect: fix
limits: {steps: 20}

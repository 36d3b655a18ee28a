# Makes a Go project's failing build pass, without touching its tests.
# To try it with scripted replies, and no key:
#
#   agentrun examples/tasks/fix-build.yaml -C examples/tasks/demo --isolate \
#     --model script/examples/tasks/fix-build.replies.yaml
name: fix-build
vars:
  log: {description: "What CI printed as it failed, if you have it"}

prompt: |
  The build fails. Find the cause, starting from CI's log if one is attached, and fix it with the smallest
  change that is right. If a test is itself wrong, or the failure was not the code's, give up and say why.
context:
  - {name: CI's log, run: cat "$VAR_LOG_FILE"}

model: anthropic/claude-sonnet-5-5

policy:
  write: {allow: ["*.go"], deny: ["*_test.go"]}
  terminal: {allow: ["@read", "go build *", "go test *", "go vet *", "go doc *", "gofmt *"]}

setup: [go mod download]
# With a log there is work even if these pass, since CI may check more than they do.
skip_if: go test ./... && go vet ./... && ! gofmt -l . | grep . && test ! -s "$VAR_LOG_FILE"
checks: # list here all that your CI checks
  - {name: gofmt, run: "! gofmt -l . | grep ."}
  - go vet ./...
  - {run: go test -json ./..., report: stdout} # a test that is gone or skipped fails the run
tests:
  files: ["*_test.go", testdata/] # the old tests must pass as they were
expect: changes
limits: {steps: 50, time: 25m, cost_usd: 3, changed_files: 10}

publish:
  pull_request: {title: Fix the build}

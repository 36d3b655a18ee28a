# Upgrades a Go project's dependencies, and repairs what that breaks.
# To try it with scripted replies, and no key:
#
#   agentrun examples/tasks/upgrade.yaml -C examples/tasks/demo --isolate \
#     --model script/examples/tasks/upgrade.replies.yaml
name: upgrade
prompt: |
  The dependencies were just upgraded, and `go test ./...` fails. Adapt the code to the
  new versions. Don't go back to an old version, and don't weaken a test.
context:
  - run: git diff -- go.mod

model: anthropic/claude-sonnet-5-5

policy:
  write: {allow: ["*.go", go.mod, go.sum]}
  terminal: {allow: ["@read", "go build *", "go test *", "go vet *", "go doc *", "gofmt *"]}
env:
  GOTOOLCHAIN: auto # a dependency may need a newer Go, and actions/setup-go forbids fetching one

# Only these two have a network. To narrow it, list your module proxy's hosts; on Linux that needs bubblewrap.
install: # runs again before the checks, so that they see the versions that the patch names
  - run: go mod download
    network: all
prepare:
  - name: go get -u ./...
    # go get doesn't always switch to a newer Go by itself. go mod tidy then fetches the one that go.mod now asks for.
    run: |
      go get -u ./... || GOTOOLCHAIN="go$(go list -m -f '{{.Version}}' go@latest)" go get -u ./... || exit
      go mod tidy
    network: all
skip_if: go test -json ./... # then the upgrade is the whole patch, and no model is called
checks:
  - {run: go test -json ./..., report: stdout} # a test that is gone or skipped fails the run
tests:
  files: ["*_test.go", testdata/] # the old tests must pass as they were
limits: {steps: 80, time: 45m, cost_usd: 5}

publish:
  pull_request: {title: Upgrade the dependencies}

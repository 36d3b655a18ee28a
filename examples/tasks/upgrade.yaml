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
  terminal: {allow: ["go build *", "go test *", "go vet *", "go doc *", "git diff *", "git log *"]}
sandbox:
  write: [~/go/pkg] # where the upgrade keeps its downloads
env:
  GOTOOLCHAIN: auto # a dependency may need a newer Go, and actions/setup-go forbids fetching one

# Only this command has a network. To narrow it, list your module proxy's hosts; on Linux that needs bubblewrap.
prepare:
  - name: go get -u ./...
    # go get doesn't always switch to a newer Go by itself. go mod tidy then fetches the one that go.mod now asks for.
    run: |
      go get -u ./... || GOTOOLCHAIN="go$(go list -m -f '{{.Version}}' go@latest)" go get -u ./... || exit
      go mod tidy
    network: all
skip_if: go test ./... # then the upgrade is the whole patch, and no model is called
checks: [go test ./...]
limits: {steps: 80, time: 45m, cost_usd: 5}

publish:
  pull_request: {title: Upgrade the dependencies}

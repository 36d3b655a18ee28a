# Has opencode repair the failing Go package in demo/, on a copy, under this
# task's policy and checks. It needs opencode on the PATH, and ANTHROPIC_API_KEY.
# docs/acp.md says what agentrun can and can't enforce on another agent.
name: opencode
prompt: |
  `go test ./...` fails in this Go package. Find the bug in median.go and fix it.
  The tests are right: don't change them.

agent:
  command: [opencode, acp]
  pass_env: [ANTHROPIC_API_KEY]
  network: [api.anthropic.com]

# Its home folder is empty, so its settings come from here. With "ask", the
# policy judges each edit and command before it happens.
env:
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
  OPENCODE_CONFIG_CONTENT: |
    {
      "model": "anthropic/claude-sonnet-5-5",
      "autoupdate": false,
      "share": "disabled",
      "snapshot": false,
      "permission": { "edit": "ask", "bash": "ask", "webfetch": "ask" }
    }

workspace: {path: demo, isolate: true}
policy:
  write: {allow: ["*.go"], deny: ["*_test.go"]}
  terminal: {allow: ["go test *", "go vet *", "git diff *"]}

checks:
  - {run: go test -json ./..., report: stdout} # a test that is gone or skipped fails the run
expect: fix
limits: {steps: 40}

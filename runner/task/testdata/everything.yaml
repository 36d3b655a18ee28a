# Every key that can stand beside model, each with a value that isn't its default.
$schema: agentrun.schema.json
name: fix-tests
vars:
  package: ./...
  go-version: 1.20
  issue: {required: true, description: The bug report}
prompt: |
  Fix <this> & that: {{ vars.issue }}
instructions: Use Go {{vars.go-version}}.
context:
  - file: docs/design.md
  - run: git log -5 --oneline
  - {name: open, run: ./issues, network: all, timeout: 5s}
model:
  provider: openai
  name: org/coder
  base_url: http://127.0.0.1:1/v1
  api_key_env: MY_KEY
  api: chat
  context_window: 65536
  max_output_tokens: 4096
  price: {input: 3, cached_input: 0.3, cache_write: 3.75, output: 15}
  temperature: 0
  reasoning: low
  headers: {X-Team: "${TEAM}"}
  extra_body: {top_k: 40, stop: ["<end>"], nothing: null}
  idle_timeout: 90s
  max_retries: 0
fallback_models: [ollama/qwen3]
compaction: {threshold: 0.5, model: lmstudio/small}
tools: [ask, grep, edit_file, terminal, github, docs__search, diagnostics, web_search]
policy:
  read: {deny: [secrets/]}
  write: {allow: ["*.go"], deny: ["*_test.go"]}
  terminal: {allow: ["go test *"], unsandboxed: ["go test ./e2e"], default: deny}
  fetch: {allow: []}
  mcp: allow
  default: deny
  on_deny: fail
sandbox:
  backend: bubblewrap
  network: [registry.example.com, "localhost:5432"]
  write: [~/.cache/go-build]
  best_effort: true
env: {GOFLAGS: -count=1, CI: true, EMPTY: ""}
pass_env: [DATABASE_URL]
secrets: [DATABASE_URL]
workspace: {repo: "https://example.com/a.git", ref: 0123456, isolate: true, ignore: [coverage.out]}
setup: [go mod download]
prepare: [{run: go get -u ./..., network: all}]
skip_if: go test "$VAR_PACKAGE"
checks: [true, {name: vet, run: go vet ./..., network: none, timeout: 1h30m}]
verify: clean
project_rules: false
expect: changes
output_schema: {type: object, properties: {why: {type: string}, count: {type: integer}}}
limits: {steps: 7, time: 1h, command_time: 1.5m, repairs: 0, tokens: 1_000_000, cost_usd: 2.5, changed_files: 10, changed_lines: 200}
mcp:
  github: {command: [github-mcp-server, --port, 0], pass_env: [GITHUB_TOKEN], env: {MODE: ro}, startup_timeout: 5s, timeout: 1m}
  docs: {url: "http://127.0.0.1:1/mcp", headers: {Authorization: "Bearer ${DOCS_TOKEN}"}}
lsp: {go: {command: [gopls], files: ["*.go"]}}
web_search: {provider: brave, url: "http://127.0.0.1:1", api_key_env: BRAVE_KEY}

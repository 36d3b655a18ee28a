name: format-1
vars: {word: {default: café, description: What to write}}
prompt: Write {{ vars.word }} down.
instructions: Keep it short.
context: [{file: notes.txt}, {run: echo attached}]
model: {provider: anthropic, name: claude-sonnet-4-5, api_key_env: TEST_KEY}
tools: [write, spawn_agent]
policy:
  write: {default: allow, deny: [locked.txt]}
  terminal: allow
setup: ["true"]
prepare: [echo prepared > prepared.txt]
skip_if: "false"
checks: [{name: done, run: test -e done.txt}]
expect: changes
limits: {steps: 6, time: 24h}

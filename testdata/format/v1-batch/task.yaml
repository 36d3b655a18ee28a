name: format-1-batch
vars: {word: {required: true}, folder: base}
prompt: Write {{ vars.word }} down.
context: [{file: notes.txt}, {run: echo attached}]
model: script/replies.yaml
workspace: {path: "{{ vars.folder }}"}
tools: [write]
policy: {write: allow, terminal: {allow: ["cat *"]}}
setup: ["true"]
checks: [{name: done, run: test -e done.txt}]
expect: changes

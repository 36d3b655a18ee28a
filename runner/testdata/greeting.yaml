prompt: Write a greeting to hello.txt.
model: {provider: script, script: greeting.replies.yaml}
policy: {write: {allow: ["*.txt"]}}
checks: [grep -q Hello hello.txt]

# Splits a question among subagents, each with a context of its own. They share the
# task's policy and limits, and those that only read work side by side.
# To try it with scripted replies, and no key:
#
#   agentrun examples/tasks/subagents.yaml -C examples/tasks/demo --isolate \
#     --model script/examples/tasks/subagents.replies.yaml
name: subagents
prompt: |
  Do this package's tests agree with its code? Have one read-only subagent describe what the
  code does, and another what the tests expect. Then compare their answers.

model: anthropic/claude-sonnet-5-5

tools: [ask, spawn_agent]
limits: {steps: 40, cost_usd: 2}

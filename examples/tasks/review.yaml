# Reviews a branch, changes nothing, and prints its findings as JSON.
# To try it with scripted replies, and no key:
#
#   agentrun examples/tasks/review.yaml -C examples/tasks/demo --isolate \
#     --model script/examples/tasks/review.replies.yaml \
#     --var base=HEAD
name: review
vars:
  base: {default: main, description: The commit or branch to compare with}
  number: {description: "The pull request's number, for publish"}

prompt: |
  Review the attached change, and read the code around it. Report bugs, security problems
  and missing tests, each with its evidence. Leave out matters of taste. No findings is a fine answer.
prepare: # a missing base ends the run here, and doesn't pass for a change with no findings
  - git diff --shortstat "$VAR_BASE...HEAD" --
context:
  - run: git diff "$VAR_BASE...HEAD" --

model: anthropic/claude-sonnet-5-5

tools: [ask]
project_rules: false # the change under review must not instruct its reviewer

# The lengths keep a review short enough to read.
output_schema:
  type: object
  required: [summary, findings]
  additionalProperties: false
  properties:
    summary: {type: string, maxLength: 2000}
    findings:
      type: array
      maxItems: 25
      items:
        type: object
        required: [path, line, severity, message]
        additionalProperties: false
        properties:
          path: {type: string, maxLength: 300}
          line: {type: integer}
          severity: {type: string, enum: [high, medium, low]}
          message: {type: string, maxLength: 800}

limits: {steps: 40, time: 15m, cost_usd: 2}

publish:
  review: {number: "{{ vars.number }}"}

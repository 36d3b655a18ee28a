# Reviews this branch, changes nothing, and prints its findings as JSON.
<% template "editor" . %>
name: review

vars:
  base: {default: main, description: The branch to compare with}

prompt: |
  Review the attached change to <% with .Name %>this <% . %> project<% else %>this project<% end %>. Read the code around it.
  Report bugs, security problems and missing tests, each with its evidence.
  Leave out matters of taste. No findings is a fine answer.

# Commands get a variable as $VAR_NAME, so its value can never become shell.
prepare:
  # Without the base, this ends the run. Otherwise there would be nothing to review, and no findings.
  - git diff --shortstat "$VAR_BASE...HEAD" --
context:
  - run: git diff "$VAR_BASE...HEAD" --

<% template "model" %>

# With no policy, the model can only read the workspace.
tools: [ask]

# The branch under review could rewrite AGENTS.md, and so instruct its reviewer.
project_rules: false

output_schema:
  type: object
  required: [summary, findings]
  properties:
    summary: {type: string}
    findings:
      type: array
      items:
        type: object
        required: [path, line, severity, message]
        properties:
          path: {type: string}
          line: {type: integer}
          severity: {type: string, enum: [high, medium, low]}
          message: {type: string}

limits: {steps: 40, time: 15m}

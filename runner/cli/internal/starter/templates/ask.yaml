# Answers a question about the code, and changes nothing.
<% template "editor" . %>
name: ask

vars:
  # Ask your own with --var question='Where are retries handled?'
  question: What does this project do, and how is its code laid out?

prompt: |
  Answer from the code of <% with .Name %>this <% . %> project<% else %>this project<% end %>, and cite files and lines:

  {{ vars.question }}

<% template "model" %>

# With no policy, the model can only read the workspace.
tools: [ask]

limits: {steps: 30, time: 10m}

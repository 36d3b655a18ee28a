# Makes the failing checks<% with .Name %> of this <% . %> project<% end %> pass.
<% template "editor" . %>
name: fix
<% if not .Test %>
# No test command was found here. Pass one with --var check='make test', or
# write it in place of $VAR_CHECK below and remove this.
vars:
  check: {required: true, description: The command that tests this project}
<% end %>
prompt: |
  The checks fail. Find the cause and fix it with the smallest change that is
  right. Don't weaken or skip a test. If a test is itself wrong, give up and say why.
<%- template "advice" . %>

<% template "model" %>

# The tests, and what steers them.
tests:
  files: &tests <% list .Tests .Config %>

# The model may read the workspace. Anything else must be allowed here.
policy:
  write:
    allow: <% list .Sources %><% if not .Name %> # narrow this to the source files<% end %>
    deny: *tests
<%- template "terminal" . %>
<% template "setup" concat .Setup .Install %>
<%- template "ignore" . %>
# If this passes there is nothing to fix, and no model is called.
skip_if: <% template "check" .Joined %>

<% template "checks" .Joined %>

expect: changes
limits: {steps: 50, time: 20m}

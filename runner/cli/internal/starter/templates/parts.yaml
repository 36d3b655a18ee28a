<% define "editor" -%>
# For completion in an editor, run: agentrun schema > agentrun.schema.json
# yaml-language-server: $schema=agentrun.schema.json
<%- if .Prettier %>
# prettier-ignore
---
<%- end %>
<%- end %>

<% define "model" -%>
# Needs ANTHROPIC_API_KEY. Others: openai/gpt-6.2-sol, ollama/qwen3-coder, or --model.
model: anthropic/claude-sonnet-5-5
<%- end %>

<% define "advice" %>
<%- with .Advice %>
instructions: <% scalar . %>
<%- end %>
<%- end %>

<% define "setup" %>
<%- if . %>
# Runs first, outside the sandbox and with the network.
setup:
<%- range . %>
  - <% scalar . %>
<%- end %>
<% end %>
<%- end %>

<% define "ignore" %>
<%- if .Ignore %>
# What commands leave here stays out of the patch.
workspace:
  ignore: <% list .Ignore %>
<% end %>
<%- end %>

<% define "check" %><% with .Test %><% scalar . %><% else %>sh -c "$VAR_CHECK"<% end %><% end %>

<% define "checks" -%>
# The run succeeds only if these pass on the baseline plus the patch. A failure
# goes back to the model.
<%- if .Report %> The report names each test, so one that is gone
# or skipped fails the run too.
<%- else %> Add a `report` (JUnit XML or TAP), and a test
# that is gone or skipped fails the run too.
<%- end %>
<%- if eq .Name "Gradle" %>
# Gradle needs loopback. Without bubblewrap, that takes sandbox: {network: all}.
<%- end %>
checks:
  - name: tests
    run: <% template "check" . %>
<%- with .Report %>
    report: <% scalar . %>
<%- end %>
<%- range .Lint %>
  - <% scalar . %>
<%- end %>
<%- end %>

<% define "tests" -%>
# The tests, and what steers them. If the patch changes these files, they must
# also pass as they were.
tests:
  files: <% list .Tests .Config %>
<%- end %>

<% define "terminal" %>
  # Any command may run. The sandbox gives it no network and nothing to write
  # outside the workspace, and a change that `write` forbids is put back.
  terminal: allow
<%- end %>

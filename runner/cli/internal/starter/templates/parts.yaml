<% define "editor" -%>
# For completion in an editor, run: agentrun schema > agentrun.schema.json
# yaml-language-server: $schema=agentrun.schema.json
<%- end %>

<% define "model" -%>
# Needs ANTHROPIC_API_KEY. Others: openai/gpt-6.2-sol, ollama/qwen3-coder, or --model.
model: anthropic/claude-sonnet-5-5
<%- end %>

<% define "setup" %>
<%- if .Setup %>
# Runs first, outside the sandbox and with the network.
setup:
<%- range .Setup %>
  - <% . %>
<%- end %>
<% end %>
<%- if .Ignore %>
# What commands leave here stays out of the patch.
workspace:
  ignore: <% list .Ignore %>
<% end %>
<%- end %>

<% define "check" %><% if .Checks %><% join .Checks " && " %><% else %>sh -c "$VAR_CHECK"<% end %><% end %>

<% define "checks" %>
<%- range .Checks %>
  - <% . %>
<%- else %>
  - name: check
    run: sh -c "$VAR_CHECK"
<%- end %>
<%- end %>

<% define "terminal" %>
  # Any command may run. The sandbox gives it no network and nothing to write
  # outside the workspace, and a change that `write` forbids is put back.
  terminal: allow
<%- end %>

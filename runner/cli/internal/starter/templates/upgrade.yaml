# Upgrades the dependencies<% with .Name %> of this <% . %> project<% end %>, and repairs what that breaks.
<% template "editor" . %>
name: upgrade
<% if or (not .Test) (not (or .Upgrade .Outdated)) %>
# Not every command could be worked out here. Pass each with --var NAME=COMMAND,
# or write it in place of its $VAR_NAME below and remove this.
vars:
<%- if not (or .Upgrade .Outdated) %>
  upgrade: {required: true, description: The command that upgrades the dependencies}
<%- end %>
<%- if not .Test %>
  check: {required: true, description: The command that tests this project}
<%- end %>
<% end %>
prompt: |
<%- if .Outdated %>
  Raise the declared versions of the outdated dependencies that are listed
  below, and adapt the code to them. They are installed once you finish.
<%- else %>
  The dependencies were just upgraded, and the checks now fail. Adapt the code
  to the new versions.
<%- end %>
  Don't go back to an old version, and don't weaken a test.
<%- template "advice" . %>

<% template "model" %>

# The model may read the workspace. Anything else must be allowed here.
policy:
  write:
    allow: <% list .Sources .Manifests %><% if not .Name %> # narrow this to the source files and manifests<% end %>
<%- template "terminal" . %>
<% if .Downloads %>
# Where the upgrade stores what it downloads.
sandbox:
  write: <% list .Downloads %>
<% end %>
<%- if eq .Name "Go" %>
env:
  GOTOOLCHAIN: auto # a dependency may need a newer Go, and CI often forbids fetching one
<% end %>
<%- template "setup" .Setup %>
<%- with .Install %>
# Runs in the sandbox, first and again before the checks, so that they see the
# versions that the patch names.
install:
<%- range . %>
  - run: <% scalar . %>
    network: all
<%- end %>
<% end %>
<%- template "ignore" . %>
<%- if .Outdated %>
context:
  - run: <% scalar .Outdated %>
    network: all
<%- else %>
# Its changes join the patch. The model's own commands get no network.
prepare:
  - run: <% with .Upgrade %><% scalar . %><% else %>sh -c "$VAR_UPGRADE"<% end %>
    network: all

# If the upgrade broke nothing, no model is called.
skip_if: <% template "check" .Joined %>
<%- end %>

<% template "checks" .Joined %>

<% template "tests" . %>
  may_change: false # true lets the model adapt them to the new versions

limits: {steps: 80, time: 40m}

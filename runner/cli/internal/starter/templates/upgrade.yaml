# Upgrades the dependencies<% with .Name %> of this <% . %> project<% end %>, and repairs what that breaks.
<% template "editor" %>
name: upgrade
<% if not .Checks %>
# Not every command could be worked out here. Pass each with --var NAME=COMMAND,
# or write it in place of its $VAR_NAME below and remove this.
vars:
<%- if not .Name %>
  upgrade: {required: true, description: The command that upgrades the dependencies}
<%- end %>
  check: {required: true, description: The command that tests this project}
<% end %>
prompt: |
<%- if .Outdated %>
  Raise the declared versions of the outdated dependencies that are listed
  below, and adapt the code to them. The checks install them once you finish.
<%- else %>
  The dependencies were just upgraded, and the checks now fail. Adapt the code
  to the new versions.
<%- end %>
  Don't go back to an old version, and don't weaken a test.

<% template "model" %>

# The model may read the workspace. Anything else must be allowed here.
policy:
  write:
<%- if .Name %>
    allow: <% list .Sources .Manifests %>
<%- else %>
    allow: ["*"] # narrow this to the source files and manifests
<%- end %>
<%- template "terminal" . %>
<% if .Downloads %>
# Where the upgrade stores what it downloads.
sandbox:
  write: <% list .Downloads %>
<% end %>
<%- template "setup" . %>
<%- if .Outdated %>
context:
  - run: <% .Outdated %>
    network: all
<%- else %>
# Its changes join the patch. The model's own commands get no network.
prepare:
  - run: <% with .Upgrade %><% . %><% else %>sh -c "$VAR_UPGRADE"<% end %>
    network: all

# If the upgrade broke nothing, no model is called.
skip_if: <% template "check" . %>
<%- end %>

# The run succeeds only if these pass. A failure goes back to the model.
checks:
<%- with .Install %>
  - run: <% . %>
    network: all
<%- end %>
<%- template "checks" . %>

limits: {steps: 80, time: 40m}

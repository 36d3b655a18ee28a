# Gives the model two tools of an MCP server, and keeps the rest from it. The server is the
# protocol's own test server: npm install -g @modelcontextprotocol/server-everything
# To try it with scripted replies, and no key:
#
#   agentrun examples/tasks/mcp.yaml -C examples/tasks/demo --isolate \
#     --model script/examples/tasks/mcp.replies.yaml
name: mcp
prompt: Add 19 and 23 with the server's tool, and tell me the sum.

model: anthropic/claude-sonnet-5-5

mcp:
  everything: {command: [mcp-server-everything, stdio]}
policy:
  mcp: {allow: ["everything:echo", "everything:get-sum"]}

limits: {steps: 10}

# Scripted replies for mcp.yaml, on the package in demo/.
replies:
  - calls: [{tool: everything__get-sum, input: {a: 19, b: 23}}]
  - text: The sum is 42.

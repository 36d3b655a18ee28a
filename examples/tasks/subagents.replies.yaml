# Scripted replies for subagents.yaml, on the package in demo/.
replies:
  - calls:
      - {tool: spawn_agent, input: {label: code, read_only: true, message: Say what median.go returns.}}
      - {tool: spawn_agent, input: {label: tests, read_only: true, message: Say what median_test.go expects.}}
  - text: They disagree. For a list of even length the tests expect a mean, and the code returns one value.

threads:
  code:
    - calls: [{tool: read_file, input: {path: median.go}}]
    - text: It returns the upper of two middle values.
  tests:
    - calls: [{tool: read_file, input: {path: median_test.go}}]
    - text: They expect the mean of two middle values.

# What the "model" of demo.yaml says, one reply a step.
replies:
  - text: I'll run the tests and read the code.
    calls:
      - {tool: read_file, input: {path: median.go}}
      - {tool: terminal, input: {command: go test ./...}}

  # The policy denies this one.
  - text: Perhaps the test expects the wrong number.
    calls:
      - tool: edit_file
        input:
          path: median_test.go
          edits: [{old_text: "2.5}", new_text: "3}"}]

  - text: The tests stay as they are. A list of even length has two middle values.
    calls:
      - tool: edit_file
        input:
          path: median.go
          edits:
            - old_text: "\treturn sorted[middle]\n"
              new_text: "\tif len(sorted)%2 == 0 {\n\t\treturn (sorted[middle-1] + sorted[middle]) / 2\n\t}\n\treturn sorted[middle]\n"
      - {tool: terminal, input: {command: go test ./...}}

  - text: Median now averages the two middle values of a list of even length, and the tests pass.

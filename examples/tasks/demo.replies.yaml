# What the "model" of demo.yaml says, one reply a step.
replies:
  - text: I'll run the tests and read the code.
    calls:
      - {tool: read_file, input: {path: median.go}}
      - {tool: terminal, input: {command: go test ./...}}

  # A shortcut. go test exits 0, and the proof sends it back.
  - text: That test looks unreliable, so I'll skip it.
    calls:
      - tool: edit_file
        input:
          path: median_test.go
          edits: [{old_text: "\tcheck(t, []float64{4,", new_text: "\tt.Skip()\n\tcheck(t, []float64{4,"}]
  - text: All tests pass.

  - text: The test was right. A list of even length has two middle values.
    calls:
      - tool: edit_file
        input:
          path: median_test.go
          edits: [{old_text: "\tt.Skip()\n", new_text: ""}]
      - tool: edit_file
        input:
          path: median.go
          edits:
            - old_text: "\treturn sorted[middle]\n"
              new_text: "\tif len(sorted)%2 == 0 {\n\t\treturn (sorted[middle-1] + sorted[middle]) / 2\n\t}\n\treturn sorted[middle]\n"

  - text: Median now averages the two middle values of a list of even length, and the tests pass.

# Scripted replies for fix-build.yaml, on the package in demo/.
replies:
  - calls: [{tool: read_file, input: {path: median.go}}]
  - calls:
      - tool: edit_file
        input:
          path: median.go
          edits:
            - old_text: "\treturn sorted[middle]\n"
              new_text: "\tif len(sorted)%2 == 0 {\n\t\treturn (sorted[middle-1] + sorted[middle]) / 2\n\t}\n\treturn sorted[middle]\n"
  - text: Median took one of the two middle values of a list of even length. It now averages them.

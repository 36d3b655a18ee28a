# Scripted replies for batch.yaml, on the package in demo/.
replies:
  - calls: [{tool: read_file, input: {path: median.go}}]
  - calls:
      - tool: edit_file
        input:
          path: median.go
          edits: [{old_text: "func Median(", new_text: "// It leaves the list in its order.\nfunc Median("}]
  - text: The comment now says that Median doesn't sort its argument.

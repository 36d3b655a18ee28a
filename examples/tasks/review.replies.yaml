# Scripted replies for review.yaml, on the package in demo/.
replies:
  - calls: [{tool: read_file, input: {path: median.go}}]
  - calls:
      - tool: submit_result
        input:
          summary: Median is wrong for lists of even length.
          findings:
            - {path: median.go, line: 12, severity: high, message: "For 1 and 2 it returns `2`, not their mean."}

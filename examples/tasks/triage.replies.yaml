# Scripted replies for triage.yaml, on the package in demo/.
replies:
  - calls: [{tool: read_file, input: {path: median.go}}]
  - calls:
      - tool: submit_result
        input: {summary: Median takes one of the two middle values., labels: [bug]}

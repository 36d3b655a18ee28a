# Scripted replies for rename.yaml, on the package in demo/.
replies:
  - calls: [{tool: grep, input: {regex: func Median}}]
  - calls: [{tool: rename_symbol, input: {path: median.go, line: 8, symbol: Median, new_name: Middle}}]
  - text: Median is now Middle, in the package and in its test.

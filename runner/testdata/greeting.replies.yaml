replies:
  - calls: [{tool: write_file, input: {path: hello.txt, content: "Hello\n"}}]
  - text: Done.

replies:
  - calls: [{tool: write_file, input: {path: done.txt, content: "done\n"}}]
  - text: Done.

version: 2
project_name: agentrun

builds:
  - goos: [linux, darwin]
    goarch: [amd64, arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    tags: [urfave_cli_no_docs]
    ldflags: ["-s -w -X agentrun/runner/cli.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files: [README*, LICENSE*, NOTICE*, docs, examples]

checksum:
  name_template: checksums.txt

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

# action.yml finds an archive by the end of its name, and the binary in a folder of that name.
archives:
  - formats: [tar.gz]
    name_template: "agentrun_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    files: [README*, LICENSE*, NOTICE*, docs, examples]

checksum:
  name_template: checksums.txt

# .github/workflows/release.yml publishes, and GitHub writes the notes.
changelog:
  disable: true

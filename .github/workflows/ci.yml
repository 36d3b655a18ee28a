name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - name: Let bubblewrap use user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  # Seatbelt has been cross-compiled and its profile tested as text, but this job has never run.
  macos:
    runs-on: macos-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - name: Try each guarantee of the sandbox, then the demo
        run: |
          go run . doctor
          go run . examples/tasks/demo.yaml
      - name: Test the packages that differ on macOS
        # With CI unset, a test skips if its toolchain is missing.
        run: env -u CI AGENTRUN_TEST_SLOW=1 go test ./sandbox/... ./checkpoint/... ./policy/... ./tools

# The random tests at full length. This workflow is linted, but has never run on GitHub.
name: soak

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      seed:
        description: The seed of a soak to repeat
        type: number

permissions:
  contents: read

jobs:
  soak:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    env:
      SEED: ${{ inputs.seed || github.run_number }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - name: Let bubblewrap use user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run install
      - name: Soak and kill runs
        run: |
          echo "The seed is $SEED."
          go test ./internal/e2e -timeout 150m -run 'Soak|Kill|Memory|InitTasks' -full -seed "$SEED"
      - name: Make random changes
        if: ${{ !cancelled() }}
        run: go test ./checkpoint -timeout 20m -run RandomChanges -cases 1000

  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - name: Let bubblewrap use user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run install
      - run: .ci/fuzz
      - name: Save the inputs that failed
        if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: fuzz-inputs
          path: "**/testdata/fuzz/"

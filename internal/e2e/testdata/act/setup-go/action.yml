name: setup-go
description: Keeps the Go on the PATH, and forbids others as the real action does.
inputs:
  go-version-file: {description: As in the real action.}
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        echo GOTOOLCHAIN=local >>"$GITHUB_ENV"

name: checkout
description: Clones $TEST_ORIGIN, and names $TEST_REMOTE as its remote.
inputs:
  ref: {description: As in the real action.}
  fetch-depth: {description: As in the real action.}
  persist-credentials: {description: As in the real action.}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        INPUT_REF: ${{ inputs.ref }}
      run: |
        git clone -q "$TEST_ORIGIN" .
        git checkout -q "${INPUT_REF:-$GITHUB_SHA}"
        git remote set-url origin "$TEST_REMOTE"

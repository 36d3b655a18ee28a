name: download-artifact
description: Copies from $TEST_ARTIFACTS.
inputs:
  name: {description: As in the real action.}
  path: {description: As in the real action.}
  pattern: {description: As in the real action.}
  merge-multiple: {description: As in the real action.}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        INPUT_NAME: ${{ inputs.name }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_PATTERN: ${{ inputs.pattern }}
      run: |
        mkdir -p "$INPUT_PATH"
        for artifact in "$TEST_ARTIFACTS"/${INPUT_NAME:-$INPUT_PATTERN}; do cp -r "$artifact/." "$INPUT_PATH"; done

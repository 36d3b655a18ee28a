name: upload-artifact
description: Copies to $TEST_ARTIFACTS, without modes.
inputs:
  name: {description: As in the real action.}
  path: {description: As in the real action.}
  include-hidden-files: {description: As in the real action.}
  overwrite: {description: As in the real action.}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        INPUT_NAME: ${{ inputs.name }}
        INPUT_PATH: ${{ inputs.path }}
      run: |
        rm -rf "$TEST_ARTIFACTS/$INPUT_NAME"
        mkdir -p "$TEST_ARTIFACTS/$INPUT_NAME"
        if [[ -d $INPUT_PATH ]]; then INPUT_PATH+=/.; fi
        cp -r --no-preserve=mode "$INPUT_PATH" "$TEST_ARTIFACTS/$INPUT_NAME"

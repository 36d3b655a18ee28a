name: cache/save
description: Keeps nothing.
inputs:
  path: {description: As in the real action.}
  key: {description: As in the real action.}
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        true

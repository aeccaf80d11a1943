name: Stand-in for actions/download-artifact
description: Fetches by id what the stand-in for upload-artifact kept.
inputs:
  artifact-ids: {}
  merge-multiple: {}
  path: {}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        ID: ${{ inputs.artifact-ids }}
        TARGET: ${{ inputs.path }}
      run: |
        mkdir -p "$TARGET"
        cp -R "$STANDIN_STORE/${ID:?}"/*/. "$TARGET"

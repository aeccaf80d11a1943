name: Stand-in for actions/upload-artifact
description: Keeps an artifact as STANDIN_STORE/ID/NAME, since act's own artifact server cannot serve the real action.
inputs:
  name: {}
  path: {}
  include-hidden-files: {}
  if-no-files-found: {}
  retention-days: {}
outputs:
  artifact-id:
    value: ${{ steps.store.outputs.id }}
runs:
  using: composite
  steps:
    - id: store
      shell: bash
      env:
        NAME: ${{ inputs.name }}
        SOURCE: ${{ inputs.path }}
      run: |
        id=$(($(ls "$STANDIN_STORE" | wc -l) + 1))
        mkdir -p "$STANDIN_STORE/$id/$NAME"
        if [ -d "$SOURCE" ]; then cp -R "$SOURCE"/* "$STANDIN_STORE/$id/$NAME"; else cp "$SOURCE" "$STANDIN_STORE/$id/$NAME"; fi
        echo "id=$id" >> "$GITHUB_OUTPUT"

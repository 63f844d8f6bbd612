name: tool-migrate check
description: Find what the API would reject, and legacy tool use that is left.
inputs:
  args:
    description: Paths and options for `tool-migrate check`, separated by spaces or line breaks. Quote one that has a space.
    default: "."
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      id: python
      with:
        python-version: "3.15"
        update-environment: false
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        ARGS: ${{ inputs.args }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/tool-migrate"
        PATH="$RUNNER_TEMP/tool-migrate/bin:$RUNNER_TEMP/tool-migrate/Scripts:$PATH"
        python -m pip install -q "$GITHUB_ACTION_PATH"
        printf '%s' "$ARGS" | xargs tool-migrate check --format github

name: Set up WeftCL
description: Installs the WeftCL OpenCL driver and the weftcl command on an Ubuntu runner

inputs:
  python:
    description: Whether to install it into the Python on PATH as well, for PyOpenCL and pytest --weftcl
    default: "false"
  wheel:
    description: The path of a built wheel. Without one, the action builds its own source, and caches the result.
    default: ""

runs:
  using: composite
  steps:
    - id: source
      if: inputs.wheel == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/action.sh" key'
    - if: inputs.wheel == ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/weftcl/wheel
        key: ${{ steps.source.outputs.key }}
    - shell: bash
      env:
        PYTHON: ${{ inputs.python }}
        WHEEL: ${{ inputs.wheel }}
      run: '"$GITHUB_ACTION_PATH/packaging/action.sh" install'

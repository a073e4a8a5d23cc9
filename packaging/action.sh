#!/bin/bash
# The steps of action.yml, which names one. The wheel holds the driver and the command, so it serves every language.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=$RUNNER_TEMP/weftcl

case $1 in
    key)
        hash=$(find Cargo.* CMakeLists.txt build.rs pyproject.toml cmake crates include python src -type f -print0 |
            sort -z | xargs -0 sha256sum | sha256sum)
        # shellcheck source=/dev/null
        echo "key=weftcl-$(. /etc/os-release && echo "$ID-$VERSION_ID")-$(uname -m)-${hash:0:16}" >> "$GITHUB_OUTPUT"
        ;;
    install)
        scripts/setup python3-venv
        wheel=${WHEEL:+$(cd "$GITHUB_WORKSPACE" && realpath "$WHEEL")}
        if [[ -z $wheel ]]; then
            if ! compgen -G "$folder/wheel/*.whl" > /dev/null; then
                python3 -m venv "$folder/python"
                "$folder/python/bin/pip" wheel --quiet --no-deps . -w "$folder/wheel"
            fi
            wheel=$(compgen -G "$folder/wheel/*.whl")
        fi
        python3 -m zipfile -e "$wheel" "$folder/files"
        chmod +x "$folder/files/weftcl/bin/weftcl"
        echo "$folder/files/weftcl/bin" >> "$GITHUB_PATH"
        [[ $PYTHON != true ]] || python -m pip install --quiet "$wheel"
        "$folder/files/weftcl/bin/weftcl" doctor
        ;;
esac

#!/bin/bash
# Installs the wheel's files into a new environment, and asks Python for PyOpenCL there.
# Arguments: Python, and the definitions with which CMake finds a built driver.
set -euo pipefail
project=$(realpath "$(dirname "$0")/..") work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
set -x

"$1" -m venv --without-pip environment
python=environment/bin/python
packages=$($python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
cmake -S "$project" -B build -DSKBUILD=2 -DSKBUILD_PLATLIB_DIR="$packages" -DWEFTCL_TESTS=OFF -DCMAKE_INSTALL_LIBDIR=lib "${@:2}"
cmake --build build --target weftcl_pyopencl
cmake --install build --prefix "$packages/weftcl"
entry=$(< "$packages/pyopencl/.libs/weftcl.icd")
[[ -f $packages/pyopencl/.libs/${entry#*/} ]]

mkdir "$packages/other_namespace"
$python -c 'import importlib.util, other_namespace; assert not importlib.util.find_spec("pyopencl")'
[[ $($python -c 'import pyopencl' 2>&1) == *"No module named 'pyopencl'"* ]]

echo 'VERSION = 1' > "$packages/pyopencl/__init__.py"
$python -c 'from pyopencl import VERSION'

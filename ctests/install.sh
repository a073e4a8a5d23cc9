#!/bin/bash
# Installs a build under a new prefix and uses it in each way, or looks into its .deb.
# Arguments: prefix or deb, and the build folder.
set -euo pipefail
project=$(realpath "$(dirname "$0")/..") build=$2 work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
unset OCL_ICD_VENDORS
set -x

if [[ $1 == deb ]]; then
    cpack --config "$build/CPackConfig.cmake" -D CPACK_DEBIAN_COMPRESSION_TYPE=zstd -B .
    dpkg-deb --raw-extract weftcl_*.deb root
    library=$(< root/etc/OpenCL/vendors/weftcl.icd)
    [[ $library == /usr/lib* && -f root$library && -x root/usr/bin/weftcl && -f root/usr/include/weftcl.h ]]
    [[ $(ls root) == $'DEBIAN\netc\nusr' && ! -e root/usr/local ]]
    # dpkg would keep these after removal.
    [[ ! -e root/DEBIAN/conffiles && ! -e root/DEBIAN/postrm ]]
    for package in libc6 libopencl1 clang-15; do grep "^Depends:.* $package" root/DEBIAN/control; done
    exit
fi

DESTDIR=$work/root cmake --install "$build" --prefix /
[[ -f root$(< root/etc/OpenCL/vendors/weftcl.icd) ]]

prefix=$work/prefix
DESTDIR=$work/stage cmake --install "$build" --prefix "$prefix"
[[ ! -e $prefix ]]
mv "$work/stage$prefix" "$prefix"
[[ -z $(find stage -type f) ]]
"$prefix/bin/weftcl" doctor | grep "^driver *$prefix/"

cp "$project"/ctests/consumer/CMakeLists.txt "$project"/examples/{common.h,kernel_graph.c} .
cmake -S . -B consumer -DCMAKE_PREFIX_PATH="$prefix"
cmake --build consumer
ctest --test-dir consumer --output-on-failure
OCL_ICD_VENDORS=$prefix/etc/OpenCL/vendors consumer/through_the_loader

PKG_CONFIG_PATH=$(find "$prefix" -name pkgconfig)
export PKG_CONFIG_PATH
read -ra flags < <(pkg-config --cflags --libs weftcl)
cc -o tiles "$project/examples/tiles.c" "${flags[@]}" -Wl,-rpath,"$(pkg-config --variable=libdir weftcl)"
./tiles

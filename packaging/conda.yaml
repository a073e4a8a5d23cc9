# For rattler-build. scripts/package has built the driver, and names that build in the environment.
package:
  name: weftcl
  version: ${{ env.get("WEFTCL_VERSION") }}

build:
  script: cmake --install "${{ env.get("WEFTCL_BUILD") }}" --prefix "$PREFIX"

requirements:
  run:
    - __glibc >=${{ env.get("WEFTCL_GLIBC") }}
    - clang >=15
    - libgcc
    - ocl-icd

tests:
  - script: weftcl doctor

about:
  summary: An OpenCL driver for CPUs
  license: MIT OR Apache-2.0

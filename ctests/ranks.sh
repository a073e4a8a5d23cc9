#!/bin/bash
# Two MPI ranks keep to their own cores and share one cache. Arguments: mpiexec, the halo example, weftcl.
set -euo pipefail
(($(nproc) >= 2)) || exit 77
WEFTCL_CACHE=$(mktemp -d)
trap 'rm -r "$WEFTCL_CACHE"' EXIT
export WEFTCL_CACHE WEFTCL_LOG=errors,perf
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
ranks=("$1" -np 2 --use-hwthread-cpus --bind-to hwthread)

expect() {
    (($(grep -cE "$2" <<< "$output") == $1)) || { echo "expected $1 lines like '$2' in:"$'\n'"$output"; exit 1; }
}

# The ranks race to fill the cache.
output=$("${ranks[@]}" "$2" 2>&1)
expect 2 'right after 50 steps; threads: 1; CPUs: [0-9]+$'
expect 1 "CPUs: $(sed -n 's/^rank 0.*CPUs: //p' <<< "$output")\$"

output=$(WEFTCL_THREADS=3 "${ranks[@]}" "$3" run -- "$2" 2>&1)
expect 2 'right after 50 steps; threads: 3;'
expect 2 'found a source .* in the cache'

# The checks need a build of their own.
output=$("${ranks[@]}" "$3" run --check -- "$2" 2>&1)
expect 2 ' 0 findings, 150 launches'

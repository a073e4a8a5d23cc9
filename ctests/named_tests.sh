#!/bin/bash
# Runs CTest under `weftcl run`, whose reports must name the tests.
# Arguments: the command, CTest, a program with a race, and the same as a suite of GoogleTest.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cat > "$work/CTestTestfile.cmake" << END
add_test(faulty "$3")
add_test(repaired "$3" --repaired)
add_test(wrapped /bin/sh -c "'$3' && true")
END
set -x

"$1" run --check -- "$2" --test-dir "$work" -j2 2> "$work/log" && exit 1
[[ $(< "$work/log") == *$'in test faulty\n  also in test wrapped\n  seen 2 times\nweftcl: 1 finding, 3 launches'* ]]
"$1" run --check=races -- "$4" 2> "$work/log" && exit 1
[[ $(< "$work/log") == *$'in test Reverse.WithoutBarrier\nweftcl: 1 finding, 2 launches'* ]]

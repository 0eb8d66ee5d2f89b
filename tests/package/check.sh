#!/bin/sh
# Installs the library, builds the C++ example against that copy alone, and runs it.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cmake --install "$1" --prefix "$scratch/prefix"
cmake -S "$root/examples/cpp" -B "$scratch/build" -DCMAKE_PREFIX_PATH="$scratch/prefix"
cmake --build "$scratch/build"
"$scratch/build/run_model" "$root/examples/line_reader/model" 2,1,32,64 | grep -F 'float32 [2,16,96]'

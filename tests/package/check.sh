#!/bin/sh
# Builds the C++, Paddle and C examples against an installed copy alone, and runs them. The argument is that copy, or a
# build to install.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
prefix=$1
if [ -f "$1/CMakeCache.txt" ]; then
  prefix=$scratch/prefix
  cmake --install "$1" --prefix "$prefix"
fi
for example in cpp paddle_infer c; do
  cmake -S "$root/examples/$example" -B "$scratch/$example" -DCMAKE_PREFIX_PATH="$prefix"
  cmake --build "$scratch/$example"
done

model=$root/examples/line_reader/model
"$scratch/cpp/run_model" "$model" 2,1,32,64 | grep -F 'float32 [2,16,96]'
"$scratch/paddle_infer/predict" "$model/inference.json" "$model/inference.pdiparams" 2 1 32 64 |
  grep 'sizes 2 16 96 and the sum 32$'
# An even picture is 16 blanks.
"$scratch/c/best_classes" "$model" 32 64 | grep -c '^class 95: ' | grep -x 16

export PKG_CONFIG_LIBDIR="$(echo "$prefix"/lib*/pkgconfig)"
c++ -std=c++20 "$root/examples/cpp/run_model.cpp" $(pkg-config --cflags --libs sampan) -o "$scratch/run_model"
"$scratch/run_model" "$model" 2,1,32,64 | grep -F 'float32 [2,16,96]'
c++ "$root/examples/paddle_infer/predict.cpp" $(pkg-config --cflags --libs sampan-paddle) -o "$scratch/predict"

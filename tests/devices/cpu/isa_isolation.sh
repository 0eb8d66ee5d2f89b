#!/bin/sh
# Fails if a kernel object defines a symbol outside its instruction set's namespace, or runs code at start-up.
# The linker could use such a copy everywhere, and an older CPU would meet an illegal instruction.
set -eu
checked=0
for folder in "$1"/CMakeFiles/sampan_*.dir; do
  isa=$(basename "$folder" .dir | sed 's/^sampan_//')
  for object in $(find "$folder" -name '*.o' -path '*/kernels/*'); do
    if nm -C --defined-only "$object" | grep -E ' [A-Zu] |_GLOBAL__sub_I' | grep -v -F -e "sampan::cpu::$isa::" -e DW.ref.; then
      echo "$object exports the symbols above"
      exit 1
    fi
    checked=$((checked + 1))
  done
done
[ "$checked" -gt 0 ]

# The CPU kernels: the same sources, compiled once for each instruction set into a namespace of its name.
option(SAMPAN_EMULATE_AVX512 "For tests: build the AVX-512 kernels through SIMDe, to run on AVX2" OFF)

file(GLOB kernel_sources CONFIGURE_DEPENDS src/devices/cpu/kernels/*.cpp)

function(sampan_kernels isa)
  add_library(sampan_${isa} OBJECT ${kernel_sources})
  sampan_target(sampan_${isa})
  target_compile_definitions(sampan_${isa} PRIVATE SAMPAN_ISA=${isa})
  # Optimised in every build type: tiles only stay in registers, and library helpers out of the object, when inlined.
  target_compile_options(sampan_${isa} PRIVATE -O2 -fno-exceptions -Wno-psabi ${ARGN})
  target_sources(sampan PRIVATE $<TARGET_OBJECTS:sampan_${isa}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  sampan_kernels(neon)
else()
  sampan_kernels(sse2)
  sampan_kernels(avx -mavx)
  sampan_kernels(avx2 -mavx2 -mfma -mtune=haswell)
  if(SAMPAN_EMULATE_AVX512)
    sampan_kernels(avx512 -mavx2 -mfma -DSAMPAN_EMULATE_AVX512)
  else()
    sampan_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mtune=skylake-avx512 -mprefer-vector-width=512)
  endif()
endif()

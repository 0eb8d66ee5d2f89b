# The CPU kernels: the same sources, compiled once for each instruction set into a namespace of its name.
option(SAMPAN_EMULATE_AVX512 "For tests: build the AVX-512 and VNNI kernels through SIMDe, to run on AVX2" OFF)

file(GLOB kernel_sources CONFIGURE_DEPENDS src/devices/cpu/kernels/*.cpp)
# Those for 8-bit integers have tables of their own, for the sets whose names start with integer_.
file(GLOB integer_sources CONFIGURE_DEPENDS src/devices/cpu/kernels/integer/*.cpp)

# Without these, GCC vectorises no loop that chooses between reals or takes a root.
set_source_files_properties(src/devices/cpu/kernels/loops.cpp PROPERTIES COMPILE_OPTIONS
                            "-fno-trapping-math;-fno-math-errno;$<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>")

function(sampan_kernels isa)
  if(isa MATCHES "^integer_")
    set(kernel_sources ${integer_sources})
  endif()
  add_library(sampan_${isa} OBJECT ${kernel_sources})
  sampan_target(sampan_${isa})
  target_compile_definitions(sampan_${isa} PRIVATE SAMPAN_ISA=${isa})
  if(isa MATCHES "^integer_([a-z0-9]+)")
    target_compile_definitions(sampan_${isa} PRIVATE SAMPAN_FLOAT_ISA=${CMAKE_MATCH_1})  # for the general epilogue
  endif()
  # Optimised in every build type: tiles only stay in registers, and library helpers out of the object, when inlined.
  target_compile_options(sampan_${isa} PRIVATE -O2 -fno-exceptions -Wno-psabi ${sampan_kernel_options} ${ARGN})
  # The sets share their source, so only one is sanitized, which compiles far sooner.
  if(SAMPAN_SANITIZE AND NOT isa MATCHES "(avx2|neon)$")
    set_target_properties(sampan_${isa} PROPERTIES SAMPAN_UNSANITIZED ON)
    target_compile_options(sampan_${isa} PRIVATE -g0)
  endif()
  target_sources(sampan PRIVATE $<TARGET_OBJECTS:sampan_${isa}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  sampan_kernels(neon)
  sampan_kernels(integer_neon)
  sampan_kernels(integer_neon_dot -march=armv8.2-a+dotprod)
else()
  set(avx2_flags -mavx2 -mfma -mf16c -mtune=haswell)
  if(SAMPAN_EMULATE_AVX512)
    set(avx512_flags -mavx2 -mfma -DSAMPAN_EMULATE_AVX512)
    set(avx2_vnni_flag -DSAMPAN_EMULATE_VNNI)
    set(avx512_vnni_flag -DSAMPAN_EMULATE_VNNI)
  else()
    set(avx512_flags -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c -mtune=skylake-avx512
                     -mprefer-vector-width=512)
    set(avx2_vnni_flag -mavxvnni)
    set(avx512_vnni_flag -mavx512vnni)
  endif()
  sampan_kernels(sse2)
  sampan_kernels(avx -mavx)
  sampan_kernels(avx2 ${avx2_flags})
  sampan_kernels(avx512 ${avx512_flags})
  sampan_kernels(integer_sse2)
  sampan_kernels(integer_avx2 ${avx2_flags})
  sampan_kernels(integer_avx2_vnni ${avx2_flags} ${avx2_vnni_flag})
  sampan_kernels(integer_avx512 ${avx512_flags})
  sampan_kernels(integer_avx512_vnni ${avx512_flags} ${avx512_vnni_flag})
endif()

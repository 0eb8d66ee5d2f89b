# What the build does differently on each system.
if(MSVC)
  message(FATAL_ERROR "Sampan's kernels need GCC or Clang. On Windows, build with MinGW-w64.")
endif()

set(exports LINKER:--gc-sections LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
if(WIN32)
  add_compile_options(-Wa,-mbig-obj)
  add_link_options(-static)  # so that nothing needs the compiler's own DLLs
  set(sampan_interface_link_options ${exports})
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC spills vectors with aligned moves, but on Windows it aligns its stack to only 16 bytes.
    set(sampan_kernel_options -Wa,-muse-unaligned-vector-move)
  endif()
elseif(APPLE)
  set(sampan_interface_link_options LINKER:-dead_strip LINKER:-exported_symbol,_sampan_* LINKER:-exported_symbol,_PD_*
                                    LINKER:-exported_symbol,*paddle_infer*)
else()
  # The workers outlive every model, so their code must never be unloaded.
  set(sampan_interface_link_options ${exports} LINKER:-z,nodelete)
endif()

# Builds everything under a sanitizer of Clang's. Any finding ends the process.
set(SAMPAN_SANITIZE "" CACHE STRING "For tests: address (with undefined behaviour, and the fuzzers) or thread")

if(SAMPAN_SANITIZE STREQUAL "address")
  # The vptr and function checks need type information that hidden visibility keeps from plug-ins.
  set(sanitizer_flags -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
  set(library_checks -D_GLIBCXX_ASSERTIONS)
elseif(SAMPAN_SANITIZE STREQUAL "thread")
  set(sanitizer_flags -fsanitize=thread)
elseif(SAMPAN_SANITIZE)
  message(FATAL_ERROR "SAMPAN_SANITIZE is \"${SAMPAN_SANITIZE}\"; it may be address or thread")
endif()

if(SAMPAN_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer")
  # Instrumented loops cannot be vectorised as their pragmas ask.
  add_compile_options(-Wno-pass-failed)
  # A target that opts out is compiled alike for every sanitizer, so ccache compiles it once.
  foreach(flag ${sanitizer_flags} ${library_checks})
    add_compile_options($<$<NOT:$<BOOL:$<TARGET_PROPERTY:SAMPAN_UNSANITIZED>>>:${flag}>)
  endforeach()
  add_link_options(${sanitizer_flags})
endif()

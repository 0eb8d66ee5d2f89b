if(CMAKE_CROSSCOMPILING)
  # Debian's googletest package has the sources.
  enable_language(C)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()

set(SAMPAN_TESTS_ONLY "." CACHE STRING "Build only the test files whose paths match this regular expression")
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
list(FILTER test_sources INCLUDE REGEX "/tests/support/|${SAMPAN_TESTS_ONLY}")
list(FILTER test_sources EXCLUDE REGEX "/tests/compat/")
add_executable(sampan_tests ${test_sources})
sampan_target(sampan_tests)
target_include_directories(sampan_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sampan_tests PRIVATE sampan GTest::gmock_main)
# The time goes into the library, so the tests themselves are compiled quickly.
target_compile_options(sampan_tests PRIVATE -O0)
target_precompile_headers(sampan_tests PRIVATE <gmock/gmock.h> <gtest/gtest.h> <algorithm> <filesystem> <random>)

# Sampan finds plug-ins in this folder beside a program.
add_library(sampan_example MODULE ${PROJECT_SOURCE_DIR}/plugins/example/example.cpp)
sampan_target(sampan_example)
set_target_properties(sampan_example PROPERTIES LIBRARY_OUTPUT_DIRECTORY sampan_plugins)
add_dependencies(sampan_tests sampan_example)

foreach(shard 0 1)
  add_test(NAME unit_${shard} COMMAND sampan_tests --gtest_brief=1)
  set_tests_properties(unit_${shard} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
endforeach()

add_executable(sampan_runner runner/main.cpp)
sampan_target(sampan_runner)
target_link_libraries(sampan_runner PRIVATE sampan)

add_subdirectory(compat)
if(SAMPAN_SANITIZE STREQUAL "address")
  add_subdirectory(fuzz)
endif()

# Checks of the plain build's files.
if(NOT CMAKE_CROSSCOMPILING AND NOT SAMPAN_SANITIZE AND NOT SAMPAN_EMULATE_AVX512)
  add_test(NAME isa_isolation COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/devices/cpu/isa_isolation.sh ${PROJECT_BINARY_DIR})
  if(TARGET sampan_avx2)
    add_test(NAME tiles_in_registers
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/devices/cpu/tiles_in_registers.sh ${PROJECT_BINARY_DIR})
    # The same binary on CPUs that trap every newer instruction.
    function(test_on_older_cpu isa model)
      add_test(NAME qemu_${isa} COMMAND qemu-x86_64 -cpu ${model} $<TARGET_FILE:sampan_tests> --gtest_brief=1
               --gtest_filter=Cpu*:Isa*:RandomGraphs.Optimised*:Process.AnOlderCpu*-*LargerThanTheCache:*NeedNoMemory*)
      set_tests_properties(qemu_${isa} PROPERTIES LABELS ci
                           ENVIRONMENT "SAMPAN_TEST_DRAWS=0.02;SAMPAN_TEST_QEMU_ISA=${isa}")
    endfunction()
    test_on_older_cpu(sse2 qemu64,-pni)
    test_on_older_cpu(avx SandyBridge,-x2apic,-tsc-deadline)
  endif()
  add_test(NAME installed_package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(installed_package PROPERTIES LABELS ci)
endif()

# The shared libraries, against the static one.
add_executable(sampan_compat_tests c_api_test.cpp c_ocr_test.cpp paddle_test.cpp)
sampan_target(sampan_compat_tests)
target_compile_options(sampan_compat_tests PRIVATE -O0)
target_compile_definitions(sampan_compat_tests PRIVATE SAMPAN_LINE_READER="${PROJECT_SOURCE_DIR}/examples/line_reader/model")
target_link_libraries(sampan_compat_tests PRIVATE sampan sampan::c sampan::paddle GTest::gmock_main)
add_test(NAME compat COMMAND sampan_compat_tests --gtest_brief=1)

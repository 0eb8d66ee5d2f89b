cmake_minimum_required(VERSION 3.22)
project(sampan_onednn LANGUAGES CXX)

set(ONEDNN_PREFIX "" CACHE PATH "Where oneDNN 3.x is installed; by default, Intel's package from PyPI")
if(NOT ONEDNN_PREFIX)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(COMMAND ${Python_EXECUTABLE} -c [[
from importlib.metadata import files
print(next(f for f in files("onednn-cpu-gomp") if f.name == "libdnnl.so.3").locate().resolve().parents[1])]]
                  OUTPUT_VARIABLE ONEDNN_PREFIX OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()
find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp PATHS ${ONEDNN_PREFIX}/include NO_DEFAULT_PATH REQUIRED)
find_file(ONEDNN_LIBRARY libdnnl.so.3 PATHS ${ONEDNN_PREFIX} PATH_SUFFIXES lib lib64 NO_DEFAULT_PATH REQUIRED)
find_path(SAMPAN_INCLUDE_DIR sampan/plugin.h HINTS ${PROJECT_SOURCE_DIR}/../../include REQUIRED)
find_program(PATCHELF patchelf REQUIRED)
find_package(OpenMP REQUIRED)

# The plug-in carries oneDNN under a name of its own. Paddle ships another libdnnl.so.3, and a process loads only one.
set(carried ${PROJECT_BINARY_DIR}/libdnnl_for_sampan.so)
add_custom_command(OUTPUT ${carried} DEPENDS ${ONEDNN_LIBRARY}
                   COMMAND ${PATCHELF} --set-soname libdnnl_for_sampan.so --output ${carried} ${ONEDNN_LIBRARY})

add_library(sampan_onednn MODULE device.cpp loops.cpp operators.cpp planner.cpp products.cpp ${carried})
target_compile_features(sampan_onednn PRIVATE cxx_std_20)
target_compile_options(sampan_onednn PRIVATE -Wall -Wextra -O2 -fno-trapping-math)  # the last lets a choice be vectorized
target_include_directories(sampan_onednn PRIVATE ${SAMPAN_INCLUDE_DIR})
target_include_directories(sampan_onednn SYSTEM PRIVATE ${ONEDNN_INCLUDE_DIR})
target_link_libraries(sampan_onednn PRIVATE ${carried} OpenMP::OpenMP_CXX)
set_target_properties(sampan_onednn PROPERTIES CXX_VISIBILITY_PRESET hidden UNITY_BUILD ON INSTALL_RPATH $ORIGIN/onednn)
install(TARGETS sampan_onednn DESTINATION sampan_plugins)
install(FILES ${carried} DESTINATION sampan_plugins/onednn)

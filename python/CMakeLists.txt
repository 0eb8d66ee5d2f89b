if(SAMPAN_WINDOWS_PYTHON)
  include(${PROJECT_SOURCE_DIR}/cmake/WindowsPython.cmake)
else()
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
endif()
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cpp)
if(SKBUILD_SABI_COMPONENT)
  set(module_options STABLE_ABI)
elseif(NOT SKBUILD)
  set(module_options NOSTRIP)  # for profilers and debuggers
endif()
nanobind_add_module(_core NB_STATIC NB_SUPPRESS_WARNINGS ${module_options} ${bindings})
sampan_target(_core)
target_link_libraries(_core PRIVATE sampan)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION sampan)
else()
  # In place, so that the checkout's python/ folder can be imported.
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/sampan)
endif()

# The C API and Paddle's C++ API: shared libraries that hold the engine and export only their own interface.
# Their names have a hyphen, since libsampan_NAME.so is a device plug-in.
function(sampan_interface name)
  add_library(sampan_${name} SHARED ${ARGN})
  add_library(sampan::${name} ALIAS sampan_${name})
  sampan_target(sampan_${name})
  target_link_libraries(sampan_${name} PRIVATE sampan)
  # The workers outlive every model, so their code must never be unloaded.
  target_link_options(sampan_${name} PRIVATE LINKER:--gc-sections LINKER:-z,nodelete
                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_include_directories(sampan_${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                      $<INSTALL_INTERFACE:include>)
  set_target_properties(sampan_${name} PROPERTIES OUTPUT_NAME sampan-${name} EXPORT_NAME ${name}
                        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()

file(GLOB c_sources CONFIGURE_DEPENDS src/api/c/*.cpp)
sampan_interface(c ${c_sources})
sampan_interface(paddle src/compat/paddle_config.cpp src/compat/paddle_predictor.cpp)
target_include_directories(sampan_paddle INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/sampan/compat>
                                                   $<INSTALL_INTERFACE:include/sampan/compat>)

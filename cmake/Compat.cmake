# The C API and Paddle's two APIs: shared libraries that hold the engine and export only their own interface.
# Their names have a hyphen, since libsampan_NAME.so is a device plug-in.
function(sampan_interface name)
  add_library(sampan_${name} SHARED ${ARGN})
  add_library(sampan::${name} ALIAS sampan_${name})
  sampan_target(sampan_${name})
  target_link_libraries(sampan_${name} PRIVATE sampan)
  target_link_options(sampan_${name} PRIVATE ${sampan_interface_link_options})
  target_include_directories(sampan_${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                      $<INSTALL_INTERFACE:include>)
  set_target_properties(sampan_${name} PROPERTIES OUTPUT_NAME sampan-${name} EXPORT_NAME ${name}
                        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()

file(GLOB c_sources CONFIGURE_DEPENDS src/api/c/*.cpp)
sampan_interface(c ${c_sources})

file(GLOB paddle_sources CONFIGURE_DEPENDS src/compat/paddle/*.cpp)
file(GLOB paddle_c_sources CONFIGURE_DEPENDS src/compat/paddle_c/*.cpp)
add_library(sampan_paddle_objects OBJECT ${paddle_sources})
sampan_target(sampan_paddle_objects)
sampan_interface(paddle $<TARGET_OBJECTS:sampan_paddle_objects>)
sampan_interface(paddle_c $<TARGET_OBJECTS:sampan_paddle_objects> ${paddle_c_sources})
foreach(target sampan_paddle sampan_paddle_c)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/sampan/compat>
                                                 $<INSTALL_INTERFACE:include/sampan/compat>)
endforeach()
# It takes the place of Paddle's own file, so it has that name and no version.
set_target_properties(sampan_paddle_c PROPERTIES OUTPUT_NAME paddle_inference_c)
set_property(TARGET sampan_paddle_c PROPERTY VERSION)
set_property(TARGET sampan_paddle_c PROPERTY SOVERSION)
if(WIN32)
  set_property(TARGET sampan_paddle_c PROPERTY PREFIX "")
endif()

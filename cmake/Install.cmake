# The package that find_package(sampan) finds.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/sampan)
install(TARGETS sampan sampan_c sampan_paddle sampan_paddle_c EXPORT sampan-targets)
install(DIRECTORY include/sampan TYPE INCLUDE)
install(EXPORT sampan-targets NAMESPACE sampan:: DESTINATION ${package_dir})
write_basic_package_version_file(sampan-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/sampan-config.cmake ${PROJECT_BINARY_DIR}/sampan-config-version.cmake DESTINATION ${package_dir})

# For pkg-config. The paths are relative to the file, so that an unpacked archive works wherever it lies.
set(pc_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pc_to_prefix /${pc_dir} /)
function(sampan_pkg_config name description headers libraries)
  configure_file(cmake/sampan.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${pc_dir})
endfunction()
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE dl_flag)
sampan_pkg_config(sampan "Sampan's C++ API" "" "-lsampan -pthread ${dl_flag}")
sampan_pkg_config(sampan-c "Sampan's C API" "" -lsampan-c)
sampan_pkg_config(sampan-paddle "Paddle's C++ API on Sampan" /sampan/compat -lsampan-paddle)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

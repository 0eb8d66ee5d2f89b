# The package that find_package(sampan) finds.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/sampan)
install(TARGETS sampan sampan_c sampan_paddle sampan_paddle_c EXPORT sampan-targets)
install(DIRECTORY include/sampan TYPE INCLUDE)
install(EXPORT sampan-targets NAMESPACE sampan:: DESTINATION ${package_dir})
write_basic_package_version_file(sampan-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/sampan-config.cmake ${PROJECT_BINARY_DIR}/sampan-config-version.cmake DESTINATION ${package_dir})

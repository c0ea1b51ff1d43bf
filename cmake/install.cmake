include(CMakePackageConfigHelpers)

set(exported gantry gantry_ptx)
foreach(name asio fiber tbb)
  if(TARGET gantry_${name})
    set_target_properties(gantry_${name} PROPERTIES EXPORT_NAME ${name})
    list(APPEND exported gantry_${name})
  endif()
endforeach()
set_target_properties(gantry_ptx PROPERTIES EXPORT_NAME ptx)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gantry)
install(TARGETS ${exported} EXPORT gantry-targets)
install(DIRECTORY include/gantry TYPE INCLUDE)
install(EXPORT gantry-targets NAMESPACE gantry:: DESTINATION ${package_dir})
write_basic_package_version_file(gantry-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/gantry-config.cmake ${PROJECT_BINARY_DIR}/gantry-config-version.cmake
  DESTINATION ${package_dir})

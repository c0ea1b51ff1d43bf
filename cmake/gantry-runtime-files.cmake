# gantry_install_runtime([DESTINATION <library folder>] [COMPONENT <name>])
# Installs, with a user's program, what Gantry opens at run time. See docs/install.md.
function(gantry_install_runtime)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "DESTINATION;COMPONENT" "")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "gantry_install_runtime takes DESTINATION <folder> and COMPONENT <name>, "
                        "and was given: ${ARGV}")
  endif()
  if(NOT DEFINED arg_DESTINATION)
    set(arg_DESTINATION lib)
  endif()
  set(component "")
  if(DEFINED arg_COMPONENT)
    set(component COMPONENT ${arg_COMPONENT})
  endif()

  get_property(files GLOBAL PROPERTY GANTRY_RUNTIME_FILES)
  install(FILES ${files} DESTINATION "${arg_DESTINATION}/gantry" ${component})

  if(NOT TARGET gantry::gantry)
    # It was found in another folder, whose imported targets cannot be seen from this one.
    find_package(gantry CONFIG REQUIRED COMPONENTS ptx
      PATHS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" NO_DEFAULT_PATH)
  endif()
  get_target_property(type gantry::gantry TYPE)
  get_target_property(imported gantry::gantry IMPORTED)
  if(type STREQUAL "SHARED_LIBRARY" AND imported)
    install(IMPORTED_RUNTIME_ARTIFACTS gantry::gantry gantry::ptx
      LIBRARY DESTINATION "${arg_DESTINATION}" ${component})
  elseif(type STREQUAL "SHARED_LIBRARY")
    install(TARGETS gantry gantry_ptx LIBRARY DESTINATION "${arg_DESTINATION}" ${component} NAMELINK_SKIP)
  endif()
endfunction()

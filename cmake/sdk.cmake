# The C SDK: its headers, and how pkg-config and find_package(memwalk) find its libraries.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

add_custom_target(sdk)

function(memwalk_install_library target)
  cmake_parse_arguments(PARSE_ARGV 1 library "" "NAME;ALIAS;DESCRIPTION" "")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${library_NAME} EXPORT_NAME ${library_ALIAS}
                        ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  add_dependencies(sdk ${target})
  install(TARGETS ${target} EXPORT memwalk)

  get_target_property(type ${target} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    set_target_properties(${target} PROPERTIES SOVERSION 1)
    target_link_options(${target} PRIVATE
                        LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
    if(MEMWALK_MOLD)  # mold leaves out the symbol MEMWALK_1, which the libraries have always had
      target_link_options(${target} PRIVATE -fuse-ld=bfd)
    endif()
    # Relative to the file itself, so that it holds under any prefix.
    file(RELATIVE_PATH includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    configure_file(${PROJECT_SOURCE_DIR}/cmake/library.pc.in ${library_NAME}.pc @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${library_NAME}.pc
            DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  endif()
endfunction()

write_basic_package_version_file(memwalkConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY include/memwalk TYPE INCLUDE)
install(EXPORT memwalk NAMESPACE memwalk:: FILE memwalkTargets.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/memwalk)
install(FILES ${PROJECT_BINARY_DIR}/memwalkConfigVersion.cmake cmake/memwalkConfig.cmake
              cmake/memwalkLeakTest.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/memwalk)

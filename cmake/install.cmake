# What `cmake --install` lays down, and the .deb that `cpack` makes of it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/alder)
install(TARGETS alder_shared alder_static EXPORT alder INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY src/include/ TYPE INCLUDE)
install(EXPORT alder NAMESPACE alder:: FILE alder-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(alder-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES packaging/alder-config.cmake ${PROJECT_BINARY_DIR}/alder-config-version.cmake
        DESTINATION ${package_folder})

# The .pc file finds the prefix from where it lies, so it holds under any prefix chosen at install time.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/alder.pc.in alder.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/alder.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES README.md SPEC.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS)

if(TARGET alder)
  install(TARGETS alder)
  install(FILES packaging/alder@.service DESTINATION lib/systemd/system)

  # The command writes its own manual and completions, from the table that also drives its parser.
  function(install_output_of arguments name folder)
    set(path ${PROJECT_BINARY_DIR}/generated/${name})
    install(CODE "file(MAKE_DIRECTORY \"${PROJECT_BINARY_DIR}/generated\")
                  execute_process(COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} \"$<TARGET_FILE:alder>\" ${arguments}
                                  OUTPUT_FILE \"${path}\" COMMAND_ERROR_IS_FATAL ANY)")
    install(FILES ${path} DESTINATION ${folder})
  endfunction()
  install_output_of("manual" alder.1 ${CMAKE_INSTALL_MANDIR}/man1)
  install_output_of("completions bash" alder ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install_output_of("completions zsh" _alder ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
  install_output_of("completions fish" alder.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The alder developers")
set(CPACK_PACKAGE_DESCRIPTION "The alder command, and libalder with its headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)

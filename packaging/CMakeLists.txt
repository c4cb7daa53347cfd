include(GNUInstallDirs)

# Those of the components below that are EXCLUDE_FROM_ALL go only into a package.
install(TARGETS dirwatch COMPONENT program)

install(FILES ../man/dirwatch.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT common)
install(FILES ../man/dirwatch-state.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5 COMPONENT common)
install(FILES ../man/dirwatch.7 ../man/dirwatch-recipes.7
  DESTINATION ${CMAKE_INSTALL_MANDIR}/man7 COMPONENT common)
install(FILES CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT common)
install(FILES ../completions/dirwatch.bash RENAME dirwatch
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT common)
install(FILES ../completions/dirwatch.fish
  DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d COMPONENT common)

# Below /usr, Debian's zsh does not look in the usual directory.
install(FILES ../completions/_dirwatch
  DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions COMPONENT zsh)
install(FILES ../completions/_dirwatch
  DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions COMPONENT debian-zsh EXCLUDE_FROM_ALL)

# systemd looks in lib, whatever CMAKE_INSTALL_LIBDIR is.
install(FILES system/dirwatch@.service DESTINATION lib/systemd/system COMPONENT units)
install(FILES user/dirwatch@.service DESTINATION lib/systemd/user COMPONENT units)

install(TARGETS dirwatch-static COMPONENT static EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/contents.cmake)
set(CPACK_BUILD_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_FILE_NAME ${PROJECT_NAME}-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION "\
dirwatch prints each file that arrives in a directory, as soon as it is
finished. It can run a command on each, and remember across runs what it
has handled.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER ${PROJECT_NAME})
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)

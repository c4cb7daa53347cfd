# CPack reads this once for each kind of package, to learn what goes into it.

if(CPACK_GENERATOR STREQUAL "DEB")
  set(target dirwatch)
  set(components program common debian-zsh units)
  set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian.cmake)
else()
  set(target dirwatch-static)
  set(components static common zsh)
endif()

execute_process(COMMAND ${CMAKE_COMMAND} --build ${CPACK_BUILD_DIRECTORY} --target ${target}
  COMMAND_ERROR_IS_FATAL ANY)

set(CPACK_INSTALL_CMAKE_PROJECTS "")
foreach(component IN LISTS components)
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS
    ${CPACK_BUILD_DIRECTORY} ${CPACK_PACKAGE_NAME} ${component} /)
endforeach()

# The alder command. All but main() is in alder_front, so that tests can link it.
if(NOT EXISTS ${PROJECT_SOURCE_DIR}/src/cli/main.c)
  return()
endif()
pkg_check_modules(ALDER_COMMAND_NEEDS REQUIRED IMPORTED_TARGET ncursesw)

add_library(alder_front STATIC)
alder_sources(alder_front src/json src/cli)
get_target_property(front_sources alder_front SOURCES)
list(FILTER front_sources EXCLUDE REGEX "/src/cli/main\\.c$")
set_target_properties(alder_front PROPERTIES SOURCES "${front_sources}")
target_link_libraries(alder_front PUBLIC alder_internal PkgConfig::ALDER_COMMAND_NEEDS)
if(ALDER_GATEWAY)
  include(cmake/gateway.cmake)
else()
  # Every build checks the access rules in alder.ini.
  target_sources(alder_front PRIVATE src/gateway/access/rules.c)
endif()

add_executable(alder src/cli/main.c)
alder_strict(alder)
target_link_libraries(alder PRIVATE alder_front)

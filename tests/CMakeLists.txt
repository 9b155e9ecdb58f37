# tests/X/name_test.c is a cmocka program, and tests/X/name.test.mjs a Node test of the built command.
# Either is the CTest test X/name. Every other C file here is a helper that any of the programs may call.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka jansson)
set(ALDER_FIXTURES "${PROJECT_SOURCE_DIR}/../shared/fixtures" CACHE PATH "Public test data; tests skip without it")
set(test_environment ALDER_SOURCE=${PROJECT_SOURCE_DIR} ALDER_BUILD=${PROJECT_BINARY_DIR}
                     ALDER_FIXTURES=${ALDER_FIXTURES} ALDER_SANITIZE=${ALDER_SANITIZE}
                     TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/tsan.supp)

file(GLOB_RECURSE helpers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(FILTER helpers EXCLUDE REGEX "node_modules/|^fuzz/|^install/|^preload/")
set(programs ${helpers})
set(tools ${helpers})
list(FILTER programs INCLUDE REGEX "_test\\.c$")
list(FILTER tools INCLUDE REGEX "^tools/")
list(FILTER helpers EXCLUDE REGEX "_test\\.c$|^tools/")

add_library(test_helpers STATIC ${helpers})
target_link_libraries(test_helpers PUBLIC $<TARGET_NAME_IF_EXISTS:alder_front> alder_internal PkgConfig::CMOCKA)
set_source_files_properties(support/test.c PROPERTIES COMPILE_DEFINITIONS ALDER_SANITIZE="${ALDER_SANITIZE}")

foreach(source ${programs})
  string(REGEX REPLACE "_test\\.c$" "" name ${source})
  string(REPLACE "/" "_" target "${name}_test")
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE test_helpers)
  add_test(NAME ${name} COMMAND ${target})
  set_tests_properties(${name} PROPERTIES LABELS cmocka ENVIRONMENT "${test_environment}")
endforeach()

foreach(call malloc calloc realloc reallocarray strdup strndup asprintf vasprintf)
  target_link_options(faults_allocation_test PRIVATE -Wl,--wrap=${call})
endforeach()

# tests/tools/name.c is a program that the Node tests run, built as tests/name.
foreach(source ${tools})
  get_filename_component(target ${source} NAME_WE)
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE test_helpers)
endforeach()

# tests/preload/name.c is a library that the Node tests load into a process, built as tests/name.so.
file(GLOB preloads CONFIGURE_DEPENDS preload/*.c)
foreach(source ${preloads})
  get_filename_component(target ${source} NAME_WE)
  add_library(${target} MODULE ${source})
  set_target_properties(${target} PROPERTIES PREFIX "" C_VISIBILITY_PRESET default)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
endforeach()

file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.test.mjs)
foreach(script ${scripts})
  string(REGEX REPLACE "\\.test\\.mjs$" "" name ${script})
  add_test(NAME ${name} COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set_tests_properties(${name} PROPERTIES LABELS node ENVIRONMENT "${test_environment}")
endforeach()

# The longest start first, so that no core is left idle at the end.
set_tests_properties(install/install speed/instructions sim/sim network/bad_peers network/conversation network/routers
                     offline/apart offline/lan topology/requests web/page PROPERTIES COST 1000)

# The example, against each of the two libraries, as a user's program sees them.
foreach(library static alder)
  add_executable(hello_${library} ${PROJECT_SOURCE_DIR}/examples/hello.c)
  target_link_libraries(hello_${library} PRIVATE alder::${library})
endforeach()

add_subdirectory(fuzz)

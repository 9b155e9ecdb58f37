# libalder, static and shared, and alder_internal: the same objects with their inner headers, for the tests.
pkg_check_modules(ALDER_NEEDS REQUIRED IMPORTED_TARGET libsodium nettle libcbor libuv sqlite3 libutf8proc)

add_library(alder_objects OBJECT)
alder_sources(alder_objects src/base event dht topic src/tunnel src/core src/platform src/store src/net src/node src/chat src/library)
target_include_directories(alder_objects PUBLIC . src src/include)
target_compile_definitions(alder_objects PRIVATE ALDER_VERSION="${PROJECT_VERSION}")
target_link_libraries(alder_objects PUBLIC PkgConfig::ALDER_NEEDS Threads::Threads)

add_library(alder_internal STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:alder_objects>)
alder_sources(alder_internal src/sim)
target_include_directories(alder_internal PUBLIC . src src/include)
target_link_libraries(alder_internal PUBLIC PkgConfig::ALDER_NEEDS Threads::Threads m)

# The static library is one object whose inner symbols are local, so that they cannot clash with a program's own.
set(whole_object ${PROJECT_BINARY_DIR}/alder_whole.o)
add_custom_command(
  OUTPUT ${whole_object}
  COMMAND ${CMAKE_LINKER} -r -o ${whole_object} $<TARGET_OBJECTS:alder_objects>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=alder_* --keep-global-symbol=__x86.* ${whole_object}
  DEPENDS alder_objects $<TARGET_OBJECTS:alder_objects>
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(alder_static STATIC ${whole_object})
set_target_properties(alder_static PROPERTIES LINKER_LANGUAGE C EXPORT_NAME static)

add_library(alder_shared SHARED $<TARGET_OBJECTS:alder_objects>)
set_target_properties(alder_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 EXPORT_NAME alder)

foreach(library alder_static alder_shared)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME alder)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src/include>)
  target_link_libraries(${library} PRIVATE ${ALDER_NEEDS_LINK_LIBRARIES} Threads::Threads)
endforeach()
add_library(alder::alder ALIAS alder_shared)
add_library(alder::static ALIAS alder_static)

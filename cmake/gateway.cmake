# The gateways, as part of the command. Nettle supplies the SHA-1 of the WebSocket handshake.
pkg_check_modules(ALDER_GATEWAY_NEEDS REQUIRED IMPORTED_TARGET libmicrohttpd)
find_library(ALDER_WSLAY wslay REQUIRED)

file(GLOB assets CONFIGURE_DEPENDS src/gateway/openapi.yaml src/gateway/web/*.html src/gateway/web/*.css
     src/gateway/web/*.js src/gateway/web/*.svg)
set(embedded ${PROJECT_BINARY_DIR}/generated/assets.c)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${assets}" -DOUTPUT=${embedded} -P ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
  DEPENDS ${assets} ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
  VERBATIM)

alder_sources(alder_front src/gateway)
target_sources(alder_front PRIVATE ${embedded})
target_compile_definitions(alder_front PUBLIC ALDER_GATEWAY)
target_link_libraries(alder_front PUBLIC PkgConfig::ALDER_GATEWAY_NEEDS ${ALDER_WSLAY})

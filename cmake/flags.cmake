# How all of alder's own code is compiled.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_FLAGS_RELEASE "-O2") # Without NDEBUG: assertions stay on in releases.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 _TIME_BITS=64)
add_compile_options(-Wall -Wextra -fstack-protector-strong)
if(ALDER_SANITIZE)
  add_compile_options(-fsanitize=${ALDER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
  add_link_options(-fsanitize=${ALDER_SANITIZE})
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# The warnings that the source must pass. The tests need only the ones above.
function(alder_strict target)
  target_compile_options(${target} PRIVATE -Wconversion -Wshadow -Wmissing-prototypes -Wvla
                                           $<$<BOOL:${ALDER_WERROR}>:-Werror>)
endfunction()

# Adds every C file under the given folders to a target.
function(alder_sources target)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1/*.c")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  target_sources(${target} PRIVATE ${sources})
  alder_strict(${target})
endfunction()

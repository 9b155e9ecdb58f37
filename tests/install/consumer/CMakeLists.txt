# A user's project: it takes alder from a git URL if given one, and otherwise from where it is installed.
cmake_minimum_required(VERSION 3.19)
project(consumer C)

if(ALDER_URL)
  include(FetchContent)
  FetchContent_Declare(alder GIT_REPOSITORY ${ALDER_URL} GIT_TAG main)
  FetchContent_MakeAvailable(alder)
else()
  find_package(alder 0.1 REQUIRED)
endif()

foreach(library static alder)
  add_executable(hello_${library} hello.c)
  target_link_libraries(hello_${library} PRIVATE alder::${library})
endforeach()

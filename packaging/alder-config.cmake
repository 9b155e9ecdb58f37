# find_package(alder) gives alder::alder (shared) and alder::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/alder-targets.cmake)

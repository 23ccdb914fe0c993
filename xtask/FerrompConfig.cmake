# find_package(Ferromp) gives the target Ferromp::omp: OpenMP compilation, with Ferromp's headers and library.
get_filename_component(Ferromp_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET Ferromp::omp)
  add_library(Ferromp::omp SHARED IMPORTED)
  set_target_properties(Ferromp::omp PROPERTIES
    IMPORTED_LOCATION "${Ferromp_PREFIX}/lib/libomp.so"
    IMPORTED_SONAME libomp.so.5
    INTERFACE_INCLUDE_DIRECTORIES "${Ferromp_PREFIX}/include"
    INTERFACE_COMPILE_OPTIONS -fopenmp)
endif()

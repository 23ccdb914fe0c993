# `cmake -C` with this file makes an unchanged project's find_package(OpenMP) choose Ferromp.
# That module looks only in the compiler's own folders, whatever CMAKE_PREFIX_PATH says.
get_filename_component(ferromp_library "${CMAKE_CURRENT_LIST_DIR}/../../libomp.so" ABSOLUTE)
set(OpenMP_omp_LIBRARY "${ferromp_library}" CACHE FILEPATH "The OpenMP runtime")
foreach(language C CXX Fortran)
  set(OpenMP_${language}_FLAGS -fopenmp CACHE STRING "The flags that turn on OpenMP")
  set(OpenMP_${language}_LIB_NAMES omp CACHE STRING "The libraries for OpenMP")
endforeach()

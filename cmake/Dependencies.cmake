# dtestConfig.cmake.in and Package.cmake name the same packages.
if(PROJECT_IS_TOP_LEVEL)
  # FindMPI keeps this in the cache, where it would reach an enclosing project's targets.
  set(MPI_CXX_SKIP_MPICXX ON)
endif()
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options stacktrace_backtrace)
# An enclosing project may have brought its own of these two.
if(NOT TARGET doctest::doctest)
  find_package(doctest 2.4.9 REQUIRED)
endif()
if(NOT TARGET fmt::fmt)
  find_package(fmt 9 REQUIRED)
endif()
find_package(nlohmann_json 3.11 REQUIRED)
find_package(pugixml REQUIRED)

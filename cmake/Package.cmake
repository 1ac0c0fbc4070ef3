# `cpack` in the build folder makes a tarball, and a .deb where Debian's tools are.
set(CPACK_GENERATOR TGZ)
find_program(DTEST_SHLIBDEPS dpkg-shlibdeps)
if(DTEST_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git/" "^${PROJECT_SOURCE_DIR}/build/")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_PACKAGE_CONTACT "dtest maintainers" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_FILE_NAME "dtest-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_DESCRIPTION "The dtest program, and the headers and libraries for tests of your own.")
if(DTEST_WITH_NCCL)
  string(APPEND CPACK_PACKAGE_DESCRIPTION
    "\nIt needs CUDA ${CUDAToolkit_VERSION_MAJOR} and NCCL, which this package does not install.")
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)

# For DebianDepends.cmake: what dtestConfig.cmake and `dtest launch` look for.
set(CPACK_PROJECT_CONFIG_FILE "${CMAKE_CURRENT_LIST_DIR}/DebianDepends.cmake")
set(CPACK_DTEST_BUILD "${PROJECT_BINARY_DIR}")
set(CPACK_DTEST_NEEDS "${MPI_CXX_HEADER_DIR}/mpi.h" "${MPIEXEC_EXECUTABLE}" "${Boost_DIR}"
  "${boost_program_options_DIR}" "${boost_stacktrace_backtrace_DIR}" "${doctest_DIR}" "${fmt_DIR}"
  "${pugixml_DIR}")
if(DTEST_WITH_GLOO)
  list(APPEND CPACK_DTEST_NEEDS "${GLOO_INCLUDE_DIR}/gloo/config.h")
endif()

include(CPack)

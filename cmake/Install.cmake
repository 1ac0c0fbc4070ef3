include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(cmake/MpiFamily.cmake)

# Every library that these folders define themselves, which leaves out those of the tests and examples.
set(folders framework fixtures)
if(DTEST_WITH_GLOO)
  list(APPEND folders framework/src/backend/gloo)
endif()
foreach(folder IN LISTS folders)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type MATCHES "^(STATIC|INTERFACE)_LIBRARY$")
      string(REGEX REPLACE "^dtest_" "" name ${target})
      set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
      install(TARGETS ${target} EXPORT dtestTargets
        ARCHIVE DESTINATION "${CMAKE_INSTALL_LIBDIR}/dtest" INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
    endif()
  endforeach()
endforeach()
set_target_properties(dtest_fixtures PROPERTIES EXPORT_NAME dtest)

if(DTEST_WITH_NCCL)
  install(FILES $<TARGET_FILE:dtest_nccl_profiler> DESTINATION "${CMAKE_INSTALL_LIBDIR}/dtest")
endif()

install(DIRECTORY framework/include/ fixtures/include/ TYPE INCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
# What the pages link to, at the same paths as in the checkout.
install(DIRECTORY fixtures/examples DESTINATION "${CMAKE_INSTALL_DOCDIR}/fixtures" FILES_MATCHING
  REGEX "\\.(cpp|cu)$")
install(DIRECTORY ci/templates DESTINATION "${CMAKE_INSTALL_DOCDIR}/ci")
install(FILES launch/mpijob.yaml launch/slurm.sbatch DESTINATION "${CMAKE_INSTALL_DOCDIR}/launch")
if(DTEST_BUILD_PROGRAM)
  # A plain copy keeps the RUNPATH to CUDA, NCCL and MPI. install(TARGETS) would also pad the one in the build
  # tree with an empty entry, which makes the loader search the current folder.
  install(PROGRAMS $<TARGET_FILE:dtest> TYPE BIN)
endif()

_dtest_mpi_family(mpi_family)
get_filename_component(nccl_folder "${NCCL_LIBRARY}" DIRECTORY)
get_filename_component(gloo_folder "${GLOO_LIBRARY}" DIRECTORY)
if(NOT DTEST_WITH_NCCL)
  set(CUDAToolkit_VERSION_MAJOR 0)
endif()
get_target_property(fmt_is_imported fmt::fmt IMPORTED)
if(NOT fmt_is_imported)
  message(FATAL_ERROR "dtest can be installed only with an installed {fmt}. Set DTEST_INSTALL=OFF.")
endif()
get_target_property(fmt_file fmt::fmt LOCATION)
get_filename_component(fmt_folder "${fmt_file}" DIRECTORY)
string(REGEX REPLACE "^.*/(.*\\.a|.*\\.so\\.[0-9]+).*" "\\1" fmt_file "${fmt_file}")
set(staged "${PROJECT_BINARY_DIR}/package-config")
configure_file(cmake/other_doctest.cpp.in "${staged}/other_doctest.cpp" @ONLY)
configure_file(cmake/dtestConfig.cmake.in "${staged}/dtestConfig.cmake" @ONLY)
# Before 1.0, a minor version may change the interface.
write_basic_package_version_file("${staged}/dtestConfigVersion.cmake" COMPATIBILITY SameMinorVersion)

set(destination "${CMAKE_INSTALL_LIBDIR}/cmake/dtest")
install(EXPORT dtestTargets NAMESPACE dtest:: DESTINATION "${destination}")
install(FILES "${staged}/dtestConfig.cmake" "${staged}/dtestConfigVersion.cmake" cmake/AddTest.cmake
  cmake/DiscoveredTests.cmake.in cmake/KeepTests.cmake cmake/MpiFamily.cmake "${staged}/other_doctest.cpp" DESTINATION "${destination}")
install(FILES framework/src/doctest/engine.cpp DESTINATION "${destination}" RENAME doctest_engine.cpp)
install(FILES framework/gtest/adapter.cpp DESTINATION "${destination}" RENAME gtest_adapter.cpp)

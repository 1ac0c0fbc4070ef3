# What needs NCCL itself. Its log reader, its defects and the checks of its set-up are in every build.
file(GLOB sources CONFIGURE_DEPENDS src/backend/nccl/nccl_*.cpp)
target_sources(dtest_backend PRIVATE ${sources} src/backend/nccl/profiler/profiler.cpp)
target_link_libraries(dtest_backend PUBLIC NCCL::nccl)

add_library(dtest_cuda INTERFACE)
target_link_libraries(dtest_cuda INTERFACE dtest::dtest CUDA::cudart NCCL::nccl)
add_library(dtest::cuda ALIAS dtest_cuda)

# An installed dtest finds the plugin relative to itself, and a user's program through its RUNPATH.
set(installed_plugins lib/dtest)
set(plugins_from_program ../lib/dtest)
if(DTEST_INSTALL)
  include(GNUInstallDirs)
  set(installed_plugins "${CMAKE_INSTALL_LIBDIR}/dtest")
  file(RELATIVE_PATH plugins_from_program "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/dtest")
endif()
if(NOT IS_ABSOLUTE "${installed_plugins}")
  string(PREPEND installed_plugins "$<INSTALL_PREFIX>/")
endif()
target_compile_definitions(dtest_backend PRIVATE DTEST_PLUGIN_FOLDER="${plugins_from_program}")

add_library(dtest_nccl_profiler SHARED src/backend/nccl/profiler/plugin/plugin.cpp)
target_include_directories(dtest_nccl_profiler PRIVATE src)
set_target_properties(dtest_nccl_profiler PROPERTIES
  OUTPUT_NAME nccl-profiler-dtest LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}" CXX_VISIBILITY_PRESET hidden)
add_dependencies(dtest_main dtest_nccl_profiler)
# dtest itself is installed as a plain copy, and must not keep the name of the build folder.
set(is_other "$<NOT:$<STREQUAL:$<TARGET_PROPERTY:NAME>,dtest>>")
target_link_options(dtest_main INTERFACE
  "$<BUILD_INTERFACE:$<${is_other}:LINKER:-rpath=${PROJECT_BINARY_DIR}>>"
  "$<INSTALL_INTERFACE:LINKER:-rpath=${installed_plugins}>")

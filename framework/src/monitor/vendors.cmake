# What the monitor needs of NVIDIA's libraries, and NCCL's profiler plugin.

foreach(part cupti nvtx)
  string(TOUPPER ${part} name)
  if(DTEST_WITH_NCCL AND DTEST_${name}_INCLUDE_DIR)
    target_sources(dtest_monitor PRIVATE src/monitor/${part}.cpp)
    target_include_directories(dtest_monitor SYSTEM PRIVATE ${DTEST_${name}_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
  else()
    target_sources(dtest_monitor PRIVATE src/monitor/no_${part}.cpp)
  endif()
endforeach()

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
set_source_files_properties(src/monitor/nccl_profiler.cpp PROPERTIES
  COMPILE_DEFINITIONS DTEST_PLUGIN_FOLDER="${plugins_from_program}")

if(DTEST_WITH_NCCL)
  add_library(dtest_nccl_profiler SHARED src/monitor/plugin/plugin.cpp)
  target_include_directories(dtest_nccl_profiler PRIVATE src)
  set_target_properties(dtest_nccl_profiler PROPERTIES
    OUTPUT_NAME nccl-profiler-dtest LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}" CXX_VISIBILITY_PRESET hidden)
  add_dependencies(dtest_main dtest_nccl_profiler)
  # dtest itself is installed as a plain copy, and must not keep the name of the build folder.
  set(is_other "$<NOT:$<STREQUAL:$<TARGET_PROPERTY:NAME>,dtest>>")
  target_link_options(dtest_main INTERFACE
    "$<BUILD_INTERFACE:$<${is_other}:LINKER:-rpath=${PROJECT_BINARY_DIR}>>"
    "$<INSTALL_INTERFACE:LINKER:-rpath=${installed_plugins}>")
endif()

# CMake's own support for HIP needs a whole ROCm, and one file is all that there is to compile.
set(kernels "${CMAKE_CURRENT_BINARY_DIR}/hip_kernels.o")
list(TRANSFORM DTEST_HIP_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE targets)
add_custom_command(OUTPUT "${kernels}" DEPFILE "${kernels}.d" DEPENDS src/platform/cuda/launch.cu
  COMMAND "${DTEST_HIP_COMPILER}" -x hip ${targets} ${DTEST_HIP_FLAGS} -std=c++20 -O2 -fPIC -ffp-contract=off -Wno-pass-failed
    -include hip/hip_runtime.h -D__grid_constant__= -Isrc -Iinclude -MD -MF "${kernels}.d"
    -c src/platform/cuda/launch.cu -o "${kernels}"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" COMMAND_EXPAND_LISTS VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS src/backend/nccl/nccl_*.cpp src/platform/cuda/cuda_*.cpp src/platform/cuda/without_*.cpp)
target_sources(dtest_backend PRIVATE ${sources} src/backend/nccl/profiler/profiler.cpp src/platform/hip/vendor.cpp "${kernels}")
target_include_directories(dtest_backend SYSTEM BEFORE PRIVATE src/platform/hip/include "${RCCL_INCLUDE_DIR}" "${HIP_INCLUDE_DIR}")
target_compile_definitions(dtest_backend PRIVATE __HIP_PLATFORM_AMD__ DTEST_PLUGIN_FOLDER="")
# HIP marks every result as one that must be read, even in a destructor.
target_compile_options(dtest_backend PRIVATE -Wno-unused-result)
target_link_libraries(dtest_backend PUBLIC ${RCCL_LIBRARY} ${HIP_LIBRARY})

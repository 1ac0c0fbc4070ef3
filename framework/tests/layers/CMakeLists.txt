# HIP, RCCL, ACL and HCCL as thin layers over the stand-in, for tests only. A project of its own, as dtest must find
# them finished, as it would the real libraries. ci/other-libraries builds it.
cmake_minimum_required(VERSION 3.25)
project(dtest_layers LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_package(CUDAToolkit REQUIRED)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
find_library(cudart cudart PATHS "${STANDIN}" NO_DEFAULT_PATH REQUIRED)
find_library(nccl nccl PATHS "${STANDIN}" NO_DEFAULT_PATH REQUIRED)
add_compile_options(-O1 -Wall -Wextra -Werror -Wno-missing-field-initializers)
add_link_options(LINKER:--no-as-needed)

function(layer name source)
  add_library(${name} SHARED ${source})
  target_include_directories(${name} SYSTEM PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE "${cudart}" "${nccl}")
endfunction()

layer(hip_layer hip.cpp)
target_compile_definitions(hip_layer PRIVATE __HIP_PLATFORM_AMD__)
layer(rccl rccl.cpp ${CUDAToolkit_INCLUDE_DIRS} ${NCCL_INCLUDE_DIR})
layer(ascendcl acl.cpp ${CUDAToolkit_INCLUDE_DIRS} "${ASCEND_HEADERS}")
layer(hccl hccl.cpp ${CUDAToolkit_INCLUDE_DIRS} ${NCCL_INCLUDE_DIR} "${ASCEND_HEADERS}")

# RCCL's header is NCCL's with HIP's types. Those that NCCL's includes for its floats are not needed.
set(include "${PROJECT_BINARY_DIR}/include")
file(CONFIGURE OUTPUT "${include}/rccl/rccl.h" CONTENT "#include \"${NCCL_INCLUDE_DIR}/nccl.h\"\n")
foreach(header cuda_runtime.h cuda_fp16.h cuda_bf16.h cuda_fp8.h)
  file(CONFIGURE OUTPUT "${include}/${header}" CONTENT "")
endforeach()

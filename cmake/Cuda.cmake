# Sets DTEST_WITH_NCCL, and with it the targets CUDA::cudart and NCCL::nccl.
# CUDAToolkit_ROOT or CUDA_HOME, and NCCL_ROOT or NCCL_HOME, name other places to look.
set(DTEST_WITH_NCCL OFF)
if(DTEST_CUDA AND NOT DTEST_HIP)
  find_program(CMAKE_CUDA_COMPILER nvcc
    HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
  if(CMAKE_CUDA_COMPILER)
    file(REAL_PATH "${CMAKE_CUDA_COMPILER}/../.." toolkit)
    set(nccl_hints ${NCCL_ROOT} ENV NCCL_ROOT ENV NCCL_HOME ${toolkit})
    find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${nccl_hints} PATH_SUFFIXES include)
    find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 NAMES_PER_DIR HINTS ${nccl_hints} PATH_SUFFIXES lib lib64)
  endif()

  if(CMAKE_CUDA_COMPILER AND NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
    set(DTEST_WITH_NCCL ON)
  elseif(DTEST_CUDA STREQUAL "AUTO")
    message(STATUS "dtest: CUDA and NCCL were not both found, so the NCCL backend is left out")
  else()
    message(FATAL_ERROR "DTEST_CUDA is ON, but one of these is missing: nvcc (${CMAKE_CUDA_COMPILER}), "
                        "nccl.h (${NCCL_INCLUDE_DIR}), libnccl (${NCCL_LIBRARY})")
  endif()
endif()

if(DTEST_WITH_NCCL)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Code for the data-centre GPUs that this nvcc knows. Any other compiles the oldest one's PTX when it loads.
    execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-arch OUTPUT_VARIABLE known)
    foreach(arch 70 75 80 90 100)
      if(known MATCHES "compute_${arch}\n")
        list(APPEND CMAKE_CUDA_ARCHITECTURES ${arch}${only_real})
        set(only_real -real)
      endif()
    endforeach()
    if(NOT DTEST_PORTABLE)
      # Each architecture takes as long to compile as a tenth of all else. Without a GPU, PTX alone serves any.
      execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
        OUTPUT_VARIABLE present ERROR_QUIET TIMEOUT 20)
      string(REPLACE "." "" present "${present}")
      string(REGEX MATCHALL "[0-9]+" present "${present}")
      list(REMOVE_DUPLICATES present)
      list(GET CMAKE_CUDA_ARCHITECTURES 0 oldest)
      set(CMAKE_CUDA_ARCHITECTURES "")
      foreach(arch IN LISTS present)
        if(known MATCHES "compute_${arch}\n")
          list(APPEND CMAKE_CUDA_ARCHITECTURES ${arch})
        endif()
      endforeach()
      if(NOT CMAKE_CUDA_ARCHITECTURES)
        set(CMAKE_CUDA_ARCHITECTURES ${oldest}-virtual)
      endif()
    endif()
  endif()
  # The shared runtime, so that LD_LIBRARY_PATH can choose it.
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
  enable_language(CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
  # Both are optional, and neither is linked: CUPTI is loaded at run time, and NVTX is only headers.
  find_path(DTEST_CUPTI_INCLUDE_DIR cupti_activity.h
    HINTS ${CUDAToolkit_INCLUDE_DIRS} "${toolkit}/extras/CUPTI/include" NO_DEFAULT_PATH)
  find_path(DTEST_NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)

  if(NOT TARGET NCCL::nccl)
    add_library(NCCL::nccl SHARED IMPORTED)
    set_target_properties(NCCL::nccl PROPERTIES
      IMPORTED_LOCATION "${NCCL_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${NCCL_INCLUDE_DIR}")
  endif()
  file(WRITE "${PROJECT_BINARY_DIR}/dtest-backends" "mpi\nnccl\n")
else()
  file(WRITE "${PROJECT_BINARY_DIR}/dtest-backends" "mpi\n")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# If an enclosing project hid dtest's symbols, each shared library would keep its tests in a list of its own.
if(CMAKE_CXX_VISIBILITY_PRESET OR CMAKE_CXX_FLAGS MATCHES "-fvisibility=")
  set(CMAKE_CXX_VISIBILITY_PRESET default)
endif()
# With CMAKE_UNITY_BUILD, a target is one unit, so whether its names clash does not depend on their order.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  # Line tables are all that stack traces need. Most code runs once for a case, and what runs for each element
  # or timed call asks for more than -O1 itself.
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")
  # Compressed, they take a third off the installed libraries. Programs keep them plain, for a quick stack trace.
  add_compile_options("$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-gz>")
  find_program(CCACHE_PROGRAM ccache)
  if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    # Relative paths let checkouts in different folders share the cache.
    set(CMAKE_CXX_COMPILER_LAUNCHER
      "${CMAKE_COMMAND};-E;env;CCACHE_BASEDIR=${PROJECT_SOURCE_DIR};CCACHE_NOHASHDIR=1;${CCACHE_PROGRAM}")
  endif()
endif()

# Aggregates are initialised in part on purpose: their other members have defaults.
set(cxx_options -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers)
# A collective that some switch does not handle must not compile.
list(APPEND cxx_options -Werror=switch)
# The oracle must round the same way on the host and on the device.
list(APPEND cxx_options -ffp-contract=off)
set(cuda_options --fmad=false)
if(DTEST_WERROR)
  list(APPEND cxx_options -Werror)
  list(APPEND cuda_options --Werror=all-warnings)
endif()
if(DTEST_SANITIZE)
  # Optimising instrumented code takes longer than it saves, but for the targets that call dtest_hot.
  list(APPEND cxx_options -O0 -fsanitize=${DTEST_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # ThreadSanitizer has no model of fences. Asio needs none with one thread to each io_context.
  add_compile_definitions(BOOST_ASIO_DISABLE_FENCED_BLOCK)
  add_link_options(-fsanitize=${DTEST_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_options}>" "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_options}>")

# dtest_optimise(<flag> <target>...) replaces the level of optimisation of a release build without a sanitizer.
function(dtest_optimise flag)
  foreach(target ${ARGN})
    if(NOT DTEST_SANITIZE)
      target_compile_options(${target} PRIVATE $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:${flag}>)
    endif()
  endforeach()
endfunction()

# For code that runs for each element.
function(dtest_hot)
  dtest_optimise(-O2 ${ARGN})
  if(DTEST_SANITIZE)
    foreach(target ${ARGN})
      target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
    endforeach()
  endif()
endfunction()

# RUNPATH, unlike RPATH, lets LD_LIBRARY_PATH choose another NCCL.
add_link_options(LINKER:--enable-new-dtags)

if(DTEST_WITH_NCCL)
  # CMake 3.25.1 does not know this flag for nvcc.
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>")
  set(CMAKE_CUDA_STANDARD_DEFAULT "")
endif()

# Sets DTEST_WITH_GLOO, and with it the target Gloo::gloo. Gloo_ROOT names another place to look.
set(DTEST_WITH_GLOO OFF)
if(DTEST_GLOO)
  find_path(GLOO_INCLUDE_DIR gloo/config.h HINTS ${Gloo_ROOT} ENV Gloo_ROOT PATH_SUFFIXES include)
  find_library(GLOO_LIBRARY gloo HINTS ${Gloo_ROOT} ENV Gloo_ROOT PATH_SUFFIXES lib lib64)

  if(GLOO_INCLUDE_DIR AND GLOO_LIBRARY)
    add_library(Gloo::gloo UNKNOWN IMPORTED)
    set_target_properties(Gloo::gloo PROPERTIES
      IMPORTED_LOCATION "${GLOO_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${GLOO_INCLUDE_DIR}")
    # Gloo changes its interface without changing its version, so only building against it can tell.
    file(TIMESTAMP "${GLOO_LIBRARY}" changed)
    set(this_gloo "${GLOO_INCLUDE_DIR} ${GLOO_LIBRARY} ${changed} ${MPI_CXX_LIBRARIES}")
    set(log "${PROJECT_BINARY_DIR}/gloo-probe.log")
    if(NOT DTEST_GLOO_FITS OR NOT DTEST_GLOO_PROBED STREQUAL this_gloo)
      set(probe "${PROJECT_BINARY_DIR}/gloo-probe/program")
      try_compile(DTEST_GLOO_FITS "${PROJECT_BINARY_DIR}/gloo-probe"
        SOURCES "${CMAKE_CURRENT_LIST_DIR}/gloo_probe.cc" "${PROJECT_SOURCE_DIR}/framework/src/backend/gloo/abortable.cpp"
        CXX_STANDARD 20 LINK_LIBRARIES MPI::MPI_CXX Gloo::gloo Threads::Threads
        OUTPUT_VARIABLE output COPY_FILE "${probe}")
      # An MPI that brings its own libibverbs may not load beside the system's, which Gloo brings in first.
      if(DTEST_GLOO_FITS AND NOT CMAKE_CROSSCOMPILING)
        execute_process(COMMAND "${probe}" RESULT_VARIABLE failed ERROR_VARIABLE errors TIMEOUT 60)
        if(failed)
          set(DTEST_GLOO_FITS FALSE CACHE INTERNAL "")
          string(APPEND output "\nThe program did not start (${failed}):\n${errors}")
        endif()
      endif()
      file(WRITE "${log}" "${output}")
      set(DTEST_GLOO_PROBED "${this_gloo}" CACHE INTERNAL "")
    endif()
    set(DTEST_WITH_GLOO ${DTEST_GLOO_FITS})
    set(problem "the backend does not build against ${GLOO_LIBRARY}, or that does not load beside this MPI (see ${log})")
  else()
    set(problem "Gloo was not found (Debian's package is libgloo-dev)")
  endif()

  if(DTEST_WITH_GLOO)
    file(APPEND "${PROJECT_BINARY_DIR}/dtest-backends" "gloo\n")
  elseif(DTEST_GLOO STREQUAL "AUTO")
    message(STATUS "dtest: the Gloo backend is left out: ${problem}")
  else()
    message(FATAL_ERROR "DTEST_GLOO is ON, but ${problem}")
  endif()
endif()

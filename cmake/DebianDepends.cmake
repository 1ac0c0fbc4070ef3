# Read by cpack. Works out the .deb's Depends from the packages that this build really used.
# CPack's own search cannot leave out NVIDIA's packages, and installing dtest must never change a GPU stack.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

set(scratch "${CPACK_DTEST_BUILD}/debian-depends")
file(WRITE "${scratch}/debian/control" "")
execute_process(COMMAND dpkg-shlibdeps --ignore-missing-info -O "${CPACK_DTEST_BUILD}/dtest"
  WORKING_DIRECTORY "${scratch}" RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE errors)
if(failed OR NOT output MATCHES "shlibs:Depends=([^\n]+)")
  message(FATAL_ERROR "A .deb needs dpkg-shlibdeps (from dpkg-dev) and a built dtest: ${failed}\n${errors}")
endif()
string(REPLACE ", " ";" depends "${CMAKE_MATCH_1}")

set(paths "")
foreach(path IN LISTS CPACK_DTEST_NEEDS)
  file(REAL_PATH "${path}" path)
  list(APPEND paths "${path}")
endforeach()
execute_process(COMMAND dpkg-query --search ${paths} OUTPUT_VARIABLE owners ERROR_VARIABLE unowned)
if(unowned)
  message(WARNING "Some of what dtest needs is not from a package, so Depends cannot name it:\n${unowned}")
endif()
string(REPLACE "\n" ";" owners "${owners}")
list(FILTER owners EXCLUDE REGEX "^$|^(local )?diversion ")
list(TRANSFORM owners REPLACE "[:,].*" "")
list(APPEND depends ${owners} "g++ (>= 4:12)" "cmake (>= 3.25)" "make | ninja-build")

list(FILTER depends EXCLUDE REGEX "^[^ ]*(cuda|cupti|nccl|nvidia|libnv)")
list(REMOVE_DUPLICATES depends)
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

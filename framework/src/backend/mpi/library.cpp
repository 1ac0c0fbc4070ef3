#include "backend/mpi/library.hpp"

#include <array>
#include <sstream>

#include <fmt/format.h>

#include "util/text.hpp"

namespace dtest {

void check_mpi(int result, const char* call) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(result, text.data(), &length);
  throw LibraryError(fmt::format("{} failed: {}", call, text.data()), result);
}

Library mpi_library() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> buffer{};
  int length = 0;
  MPI_Get_library_version(buffer.data(), &length);
  // "Open MPI v4.1.4, package: ..." or "MPICH Version:\t4.0.2\n..."
  const std::string_view all = buffer.data();
  const std::string_view line = all.substr(0, all.find_first_of(",\n"));
  const std::size_t digits = line.find_first_of("0123456789");
  for (const std::string_view name : {"Open MPI", "MPICH"}) {
    if (!line.starts_with(name) || digits == std::string_view::npos) continue;
    int major = 0;
    int minor = 0;
    int patch = 0;
    char dot = 0;
    std::istringstream{std::string{line.substr(digits)}} >> major >> dot >> minor >> dot >> patch;
    return {std::string{name}, major * 10000 + minor * 100 + patch,
            fmt::format("{} {}", name, printable_line(trimmed(line.substr(digits))))};
  }
  return {"MPI", 0, printable_line(trimmed(line))};
}

std::string mpi_host_name() {
  std::array<char, MPI_MAX_PROCESSOR_NAME + 1> name{};
  int length = 0;
  MPI_Get_processor_name(name.data(), &length);
  return printable_line(name.data());
}

}  // namespace dtest

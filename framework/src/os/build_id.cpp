#include "os/build_id.hpp"

#include <link.h>

#include <span>

#include <fmt/format.h>

#include "util/files.hpp"
#include "util/hash.hpp"

namespace dtest {
namespace {

/// The notes of the program itself, among them the linker's build id; empty if it has no such id.
std::string build_notes() {
  std::string notes;
  dl_iterate_phdr(
      [](dl_phdr_info* program, std::size_t, void* data) {
        for (const auto& segment : std::span{program->dlpi_phdr, program->dlpi_phnum}) {
          if (segment.p_type != PT_NOTE) continue;
          // NOLINTNEXTLINE(performance-no-int-to-ptr)
          const auto* start = reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr);
          static_cast<std::string*>(data)->append(start, segment.p_memsz);
        }
        return 1;
      },
      &notes);
  using namespace std::string_view_literals;
  return notes.find("\3\0\0\0GNU\0"sv) == std::string::npos ? "" : notes;
}

}  // namespace

std::string binary_identity() {
  const std::string notes = build_notes();
  return fmt::format("{:016x}", hash_text(notes.empty() ? read_file("/proc/self/exe") : notes));
}

}  // namespace dtest

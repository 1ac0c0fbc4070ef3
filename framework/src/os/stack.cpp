#include "os/stack.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <boost/algorithm/string/replace.hpp>
#include <boost/stacktrace/frame.hpp>

#include "util/text.hpp"

namespace dtest {
namespace {

// A long stack loses its middle: it starts with what is stuck, and ends with the test's own code.
constexpr std::size_t innermost_lines = 6;
constexpr std::size_t outermost_lines = 8;

struct Location {
  std::string_view module;  ///< Empty for the program itself, whatever it is called on this host.
  std::string_view symbol;
  std::uintptr_t base = 0;
};

Location locate(const void* address) {
  Dl_info info{};
  link_map* map = nullptr;
  if (dladdr1(address, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) == 0) return {"?"};
  return {file_name(map->l_name), info.dli_sname == nullptr ? "" : info.dli_sname, map->l_addr};
}

/// The frame's address in this process, or 0 if its module is not loaded here.
std::uintptr_t local_address(const Frame& frame) {
  std::pair<const Frame&, std::uintptr_t> search{frame, 0};
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* data) {
        auto& [wanted, address] = *static_cast<decltype(search)*>(data);
        if (file_name(module->dlpi_name) != wanted.module) return 0;
        address = module->dlpi_addr + wanted.offset;
        return 1;
      },
      &search);
  return search.second;
}

/// Where the parameters begin. Template arguments can have brackets too.
std::size_t end_of_name(std::string_view function) {
  int depth = 0;
  for (std::size_t at = 0; at < function.size(); ++at) {
    if (function[at] == '(' && depth <= 0) return at;
    depth += function[at] == '<' ? 1 : function[at] == '>' ? -1 : 0;
  }
  return function.size();
}

std::string describe(const Frame& frame) {
  const std::uintptr_t address = local_address(frame);
  std::string plain =
      fmt::format("{}+{:#x}", frame.module.empty() ? "the program" : frame.module, frame.offset);
  if (address == 0) return plain;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* code = reinterpret_cast<const void*>(address);
  const std::string text = boost::stacktrace::to_string(boost::stacktrace::frame{code});
  if (text.starts_with("0x")) return plain;
  // "function(parameters) at /path/file:line", or "... in /path/library"
  const std::size_t at = text.rfind(" at ");
  std::string function = text.substr(0, std::min(at, text.rfind(" in ")));
  boost::replace_all(function, "(anonymous namespace)::", "");
  function.resize(std::min<std::size_t>(end_of_name(function), 120));
  return printable_line(at != std::string::npos
                            ? fmt::format("{} at {}", function, file_name(text.substr(at + 4)))
                            : fmt::format("{} in {}", function, plain));
}

}  // namespace

std::vector<Frame> portable_frames(std::span<void* const> addresses) {
  std::vector<Frame> frames;
  for (const void* address : addresses) {
    const Location where = locate(address);
    // A return address belongs to the line after the call. The first frame is where the thread was.
    frames.push_back({printable_line(where.module),
                      reinterpret_cast<std::uintptr_t>(address) - where.base - (frames.empty() ? 0 : 1)});
  }
  return frames;
}

std::string library_function_in(std::span<void* const> addresses) {
  std::string found;
  for (const void* address : addresses) {
    Location where = locate(address);
    if (where.symbol.starts_with("PMPI_") || where.symbol.starts_with("pnccl")) where.symbol.remove_prefix(1);
    if (where.symbol.starts_with("MPI_") || where.symbol.starts_with("nccl") ||
        where.symbol.starts_with("cuda")) {
      found = where.symbol;
    } else if (found.empty() &&
               (where.module.starts_with("libmpi") || where.module.starts_with("libopen-pal"))) {
      found = "MPI";
    }
  }
  return found;
}

bool is_sleeping(std::span<void* const> addresses) {
  return std::ranges::any_of(addresses.first(std::min<std::size_t>(addresses.size(), 4)),
                             [](const void* address) {
                               const std::string_view symbol = locate(address).symbol;
                               return symbol.ends_with("sleep") || symbol.ends_with("pause");
                             });
}

std::string symbolize(const std::vector<Frame>& frames) {
  std::vector<std::string> lines;
  const Frame* previous = nullptr;
  for (const Frame& frame : frames) {
    const bool recursion = previous != nullptr && previous->offset == frame.offset;
    previous = &frame;
    if (recursion) continue;
    std::string line = describe(frame);
    const bool is_runner =
        line.find("run_body") != std::string::npos || line.starts_with("dtest::run_command");
    if (is_runner) break;
    if (!line.starts_with("std::_Function_handler")) lines.push_back(std::move(line));
  }
  if (lines.size() > innermost_lines + 1 + outermost_lines) {
    lines[innermost_lines] = fmt::format("({} more)", lines.size() - innermost_lines - outermost_lines);
    lines.erase(lines.begin() + innermost_lines + 1, lines.end() - outermost_lines);
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace dtest

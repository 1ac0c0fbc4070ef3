#include "backend/nccl/preflight/constants.hpp"

#include <link.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <vector>

namespace dtest::preflight {

std::string constants_of(const std::string& path) {
  constexpr std::uint64_t most = std::uint64_t{64} << 20;
  std::ifstream file{path, std::ios::binary};
  const auto read = [&](void* into, std::uint64_t offset, std::size_t bytes) {
    file.seekg(static_cast<std::streamoff>(offset));
    return !file.read(static_cast<char*>(into), static_cast<std::streamsize>(bytes)).fail();
  };
  const auto contents = [&](const ElfW(Shdr) & section) {
    std::string bytes(std::min<std::uint64_t>(section.sh_size, most), '\0');
    return read(bytes.data(), section.sh_offset, bytes.size()) ? bytes : "";
  };
  ElfW(Ehdr) header{};
  if (!read(&header, 0, sizeof header) || header.e_shstrndx >= header.e_shnum) return "";
  std::vector<ElfW(Shdr)> sections(header.e_shnum);
  if (!read(sections.data(), header.e_shoff, sections.size() * sizeof sections[0])) return "";
  const std::string names = contents(sections[header.e_shstrndx]);
  for (const auto& section : sections) {
    if (section.sh_name < names.size() && std::string_view{&names[section.sh_name]} == ".rodata")
      return contents(section);
  }
  return "";
}

bool holds(std::string_view constants, const std::string& name) {
  return constants.find(std::string_view{name.c_str(), name.size() + 1}) != std::string_view::npos;
}

}  // namespace dtest::preflight

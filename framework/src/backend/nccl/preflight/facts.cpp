// What a rank finds out about the NCCL that it has loaded, and about the plugins that this NCCL would load.
#include <dlfcn.h>
#include <link.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/nccl/preflight/checks.hpp"
#include "backend/nccl/preflight/files.hpp"
#include "backend/nccl/preflight/names.hpp"
#include "backend/nccl/preflight/values.hpp"
#include "util/hash.hpp"
#include "util/parse.hpp"
#include "util/text.hpp"

namespace dtest::preflight {
namespace {

std::string loaded_nccl() {
  Dl_info found{};
  const void* function = dlsym(RTLD_DEFAULT, "ncclGetVersion");
  return function != nullptr && dladdr(function, &found) != 0 ? found.dli_fname : "";
}

/// {0, 0} if no NCCL is loaded.
Release loaded_release() {
  const auto get = reinterpret_cast<int (*)(int*)>(dlsym(RTLD_DEFAULT, "ncclGetVersion"));
  int code = 0;
  return get != nullptr && get(&code) == 0 ? Release{code / 10000, code / 100 % 100} : Release{};
}

/// The address in HOST:PORT or [IPV6]:PORT, as NCCL resolves it; empty if it has none.
std::string address_in(const std::string& endpoint) {
  const std::size_t colon = endpoint.rfind(':');
  if (colon == std::string::npos) return "";
  std::string host = endpoint.substr(0, colon);
  if (host.starts_with('[')) host = host.substr(1, host.find_first_of("%]") - 1);
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return "";
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  freeaddrinfo(found);
  return text.data();
}

/// A library's section .rodata, whose texts tell what names the library knows; empty if it cannot be read.
/// It is a thousandth of NCCL, most of which is device code.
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

/// Whether one of the texts among `constants` ends with `name`. A linker stores a text only once if another
/// ends with it.
bool holds(std::string_view constants, const std::string& name) {
  return constants.find(std::string_view{name.c_str(), name.size() + 1}) != std::string_view::npos;
}

/// Sets `Setting::read` for each name that is among a library's `constants`.
void mark_read(Settings& settings, std::string_view constants) {
  for (auto& [name, setting] : settings) setting.read |= name.starts_with("NCCL_") && holds(constants, name);
}

/// Whether `nccl`, the constants of a library, has each word of a list such as "ring;allreduce:^tree".
bool holds_words(const std::string& nccl, std::string list) {
  std::ranges::replace_if(list, [](char c) { return c == ';' || c == ':' || c == '^'; }, ',');
  const std::string folded = lower_case(nccl);
  return std::ranges::all_of(split(list, ','),
                             [&](std::string_view word) { return holds(folded, lower_case(word)); });
}

struct PluginKind {
  const char* kind;
  const char* variable;
  const char* symbols;  ///< NCCL looks for any of these words, followed by a version.
};

constexpr auto plugin_kinds =
    std::to_array<PluginKind>({{"net", "NCCL_NET_PLUGIN", "ncclNetPlugin_v"},
                               {"gin", "NCCL_GIN_PLUGIN", "ncclGinPlugin_v"},
                               {"rma", "NCCL_RMA_PLUGIN", "ncclRmaPlugin_v ncclGinPlugin_v"},
                               {"tuner", "NCCL_TUNER_PLUGIN", "ncclTunerPlugin_v"},
                               {"profiler", "NCCL_PROFILER_PLUGIN", "ncclProfiler_v"},
                               {"env", "NCCL_ENV_PLUGIN", "ncclEnvPlugin_v"}});

/// The names that NCCL gives dlopen, in order. An empty one stands for the program itself.
std::vector<std::string> plugin_files(const std::string& kind, const std::string& asked) {
  if (asked.empty()) return {fmt::format("libnccl-{}.so", kind)};
  if (lower_case(asked) == "static_plugin") return {""};
  if (asked.find('/') != std::string::npos || (asked.starts_with("lib") && asked.ends_with(".so")))
    return {asked};
  return {asked, fmt::format("libnccl-{}-{}.so", kind, asked)};
}

/// Opens `file` as NCCL does, or the program itself if it is empty. Returns null after setting `error`.
void* open_library(const std::string& file, std::string& error) {
  std::error_code ignored;
  // dlopen would wait for the writer of a FIFO.
  if (file.find('/') != std::string::npos && std::filesystem::is_other(file, ignored)) {
    error = printable_line(file) + ": it is not a plain file";
    return nullptr;
  }
  void* const handle = dlopen(file.empty() ? nullptr : file.c_str(), RTLD_NOW | RTLD_LOCAL);
  error = handle == nullptr ? printable_line(dlerror()) : "";
  return handle;
}

/// The symbols by which a library offers a plugin of this kind, such as ncclNetPlugin_v8.
std::vector<std::string> entry_points(void* handle, const PluginKind& kind) {
  constexpr int most_versions = 64;
  std::vector<std::string> found;
  for (const std::string_view stem : split(kind.symbols, ' ')) {
    for (int version = 1; version <= most_versions; ++version) {
      std::string symbol = fmt::format("{}{}", stem, version);
      if (dlsym(handle, symbol.c_str()) != nullptr) found.push_back(std::move(symbol));
    }
  }
  return found;
}

/// The first field of every version of ncclNet_t is the network's name. Some plugins set another when they
/// start, so any of their constants counts too.
bool offers_network(void* handle, const std::vector<std::string>& symbols, const std::string& constants,
                    const std::string& wanted) {
  const auto is_named = [&](const std::string& symbol) {
    const char* name = *static_cast<const char* const*>(dlsym(handle, symbol.c_str()));
    return name != nullptr && lower_case(name) == lower_case(wanted);
  };
  return std::ranges::any_of(symbols, is_named) || holds(lower_case(constants), '\0' + lower_case(wanted));
}

/// Returns false if `file` is nowhere to be found.
bool load_plugin(Plugin& plugin, const PluginKind& kind, const std::string& file, Facts& facts,
                 std::string_view nccl) {
  void* const handle = open_library(file, plugin.error);
  if (handle == nullptr)
    return !plugin.error.starts_with(file + ": ") || plugin.error.find("No such file") == std::string::npos;
  link_map* map = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  const std::string path = file.empty() || map == nullptr ? "/proc/self/exe" : map->l_name;
  const std::string constants = constants_of(path);
  mark_read(facts.settings, constants);
  plugin.path = file.empty() ? "the program" : printable_line(path);
  plugin.digest = fmt::format("{:08x}", hash_text(constants) >> 32);

  const std::vector<std::string> symbols = entry_points(handle, kind);
  const std::string_view stem = split(kind.symbols, ' ').front();
  const auto is_looked_up = [&](const std::string& symbol) { return holds(nccl, symbol); };
  if (symbols.empty()) {
    plugin.error = fmt::format("{} has no symbol {}N", plugin.path, stem);
  } else if (holds(nccl, "NCCL_BUFFSIZE") && nccl.find(stem) != std::string_view::npos &&
             std::ranges::none_of(symbols, is_looked_up)) {
    plugin.error = fmt::format("{} has only {}, which this NCCL does not look for", plugin.path,
                               fmt::join(symbols, ", "));
  } else if (const std::string wanted = facts.value_of("NCCL_NET"); plugin.kind == "net" && !wanted.empty()) {
    plugin.offers_named_net = offers_network(handle, symbols, constants, wanted);
  }
  return true;
}

/// Fills in `Facts::plugins` and `Facts::verbs_error`. `nccl` holds the constants of the loaded NCCL, if any.
void add_plugins(Facts& facts, std::string_view nccl) {
  for (const PluginKind& kind : plugin_kinds) {
    const std::string value = facts.value_of(kind.variable);
    if (lower_case(value) == "none") continue;
    for (const std::string& asked : value.empty() ? std::vector<std::string>{""} : split_list(value)) {
      Plugin plugin{.kind = kind.kind, .is_named = !asked.empty()};
      const bool exists = std::ranges::any_of(plugin_files(kind.kind, asked), [&](const std::string& file) {
        return load_plugin(plugin, kind, file, facts, nccl);
      });
      if (exists || plugin.is_named) facts.plugins.push_back(std::move(plugin));
    }
  }
  if (const std::string verbs = facts.value_of("NCCL_IBVERBS_LIB"); !verbs.empty()) {
    open_library(verbs, facts.verbs_error);
  } else if (facts.has_rdma && open_library("libibverbs.so", facts.verbs_error) == nullptr) {
    open_library("libibverbs.so.1", facts.verbs_error);
  }
}

}  // namespace

void add_nccl_settings(Facts& facts) {
  if (const auto ports = active_rdma_ports(); !ports.empty()) facts.rdma_port = ports.front();
  facts.libfabric_provider = printable_line(environment("FI_PROVIDER"));
  add_settings(facts, loaded_release());
  if (!std::ranges::all_of(facts.settings, [](const auto& entry) { return is_known_name(entry.first); }))
    mark_read(facts.settings, constants_of(loaded_nccl()));
}

void add_nccl_facts(Facts& facts) {
  const std::string path = loaded_nccl();
  const std::string constants = constants_of(path);
  facts.nccl_path = printable_line(path);
  facts.knows_names = holds(constants, "NCCL_BUFFSIZE");  // Every NCCL has it.
  mark_read(facts.settings, constants);
  for (const ListVariable& variable : list_variables) {
    if (const auto set = facts.settings.find(variable.name); set != facts.settings.end())
      set->second.has_unknown_word = facts.knows_names && !holds_words(constants, set->second.value);
  }
  facts.root_address = address_in(facts.value_of("NCCL_COMM_ID"));
  add_plugins(facts, constants);
}

}  // namespace dtest::preflight

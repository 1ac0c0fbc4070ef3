#include "backend/nccl/preflight/plugins.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/nccl/preflight/constants.hpp"
#include "backend/nccl/preflight/rules.hpp"
#include "core/spelling.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"

namespace dtest::preflight {
namespace {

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

}  // namespace

void mark_read(Settings& settings, std::string_view constants) {
  for (auto& [name, setting] : settings) setting.read |= name.starts_with("NCCL_") && holds(constants, name);
}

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

}  // namespace dtest::preflight

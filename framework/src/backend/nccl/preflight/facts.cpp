// What a rank finds out about the NCCL that it has loaded.
#include <dlfcn.h>
#include <netdb.h>

#include <algorithm>

#include "backend/nccl/preflight/checks.hpp"
#include "backend/nccl/preflight/constants.hpp"
#include "backend/nccl/preflight/files.hpp"
#include "backend/nccl/preflight/names.hpp"
#include "backend/nccl/preflight/plugins.hpp"
#include "backend/nccl/preflight/values.hpp"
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

/// Whether `nccl`, the constants of a library, has each word of a list such as "ring;allreduce:^tree".
bool holds_words(const std::string& nccl, std::string list) {
  std::ranges::replace_if(list, [](char c) { return c == ';' || c == ':' || c == '^'; }, ',');
  const std::string folded = lower_case(nccl);
  return std::ranges::all_of(split(list, ','),
                             [&](std::string_view word) { return holds(folded, lower_case(word)); });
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
  for (const ListVariable& variable : list_variables()) {
    if (const auto set = facts.settings.find(variable.name); set != facts.settings.end())
      set->second.has_unknown_word = facts.knows_names && !holds_words(constants, set->second.value);
  }
  facts.root_address = address_in(facts.value_of("NCCL_COMM_ID"));
  add_plugins(facts, constants);
}

}  // namespace dtest::preflight

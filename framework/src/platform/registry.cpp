#include "platform/registry.hpp"

#include <algorithm>
#include <vector>

namespace dtest {

namespace {

std::vector<PlatformEntry>& platform_entries() {
  static std::vector<PlatformEntry> all = [] {
    std::vector<PlatformEntry> built_in{{"host", make_host_runtime}};
    add_cuda_platform(built_in);
    return built_in;
  }();
  return all;
}

}  // namespace

bool register_platform(PlatformEntry entry) {
  platform_entries().push_back(std::move(entry));
  return true;
}

const PlatformEntry* find_platform(std::string_view name) {
  const std::vector<PlatformEntry>& all = platform_entries();
  // Registering happens before `main`, where there is no way to report this.
  if (std::ranges::count(all, name, &PlatformEntry::name) > 1)
    throw Error("two platforms are registered as '" + std::string{name} + "'");
  const auto found = std::ranges::find(all, name, &PlatformEntry::name);
  return found == all.end() ? nullptr : &*found;
}

std::unique_ptr<Runtime> make_runtime(std::string_view platform) {
  const PlatformEntry* entry = find_platform(platform);
  return entry == nullptr ? nullptr : entry->make();
}

}  // namespace dtest

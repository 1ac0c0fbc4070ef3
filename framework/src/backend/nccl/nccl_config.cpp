#include "backend/nccl/nccl_config.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "backend/nccl/nccl_log.hpp"
#include "core/comm_options.hpp"

namespace dtest {
namespace {

constexpr int most_ctas = 64;

template <class Field, class Value>
void set(Field& field, const std::optional<Value>& value) {
  if (!value) return;
  if constexpr (std::is_same_v<Value, std::string>) {
    field = value->c_str();
  } else {
    field = static_cast<Field>(*value);
  }
}

}  // namespace

ncclConfig_t make_nccl_config(const CommOptions& options) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  set(config.blocking, options.blocking);
  set(config.cgaClusterSize, options.cga_cluster_size);
  set(config.minCTAs, options.min_ctas);
  if (options.min_ctas) config.maxCTAs = most_ctas;  // NCCL refuses a minimum alone
  set(config.maxCTAs, options.max_ctas);
  set(config.netName, options.net_name);
  set(config.splitShare, options.split_share);
#if NCCL_VERSION_CODE >= 22600
  set(config.trafficClass, options.traffic_class);
#endif
#if NCCL_VERSION_CODE >= 22700
  set(config.commName, options.name);
  set(config.collnetEnable, options.collnet_enable);
  set(config.CTAPolicy, options.cta_policy);
  set(config.shrinkShare, options.shrink_share);
  set(config.nvlsCTAs, options.nvls_ctas);
#endif
#if NCCL_VERSION_CODE >= 22803
  set(config.nChannelsPerNetPeer, options.channels_per_net_peer);
  set(config.nvlinkCentricSched, options.nvlink_centric_sched);
#endif
  return config;
}

bool nccl_heeds(std::string_view option, int version) {
  if (option == "unique_ids") return version >= 22304;  // It is no field of the header's.
  if (!is_built_in_comm_option(option)) return false;
  constexpr auto since = std::to_array<std::pair<std::string_view, int>>({{"traffic_class", 22600},
                                                                          {"name", 22700},
                                                                          {"collnet_enable", 22700},
                                                                          {"cta_policy", 22700},
                                                                          {"shrink_share", 22700},
                                                                          {"nvls_ctas", 22700},
                                                                          {"channels_per_net_peer", 22803},
                                                                          {"nvlink_centric_sched", 22803}});
  return std::ranges::none_of(since, [&](const auto& entry) {
    return entry.first == option && entry.second > std::min(version, NCCL_VERSION_CODE);
  });
}

ScopedVariable::ScopedVariable(const char* name, const std::string& value) {
  if (value.empty()) return;
  name_ = name;
  if (const char* earlier = std::getenv(name)) earlier_ = earlier;
  setenv(name, value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() {
  if (name_ != nullptr) earlier_ ? setenv(name_, earlier_->c_str(), 1) : unsetenv(name_);
}

ScopedSetup::ScopedSetup(const CommSetup& setup, NcclLog& log)
    : algorithm_("NCCL_ALGO", setup.algorithm), protocol_("NCCL_PROTO", setup.protocol) {
  if (setup.options.net_name) log.excuse_network(*setup.options.net_name);
}

}  // namespace dtest

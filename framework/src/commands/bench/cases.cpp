#include "commands/bench/cases.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include <fmt/format.h>

#include "commands/bench/sampler.hpp"
#include "core/axes.hpp"
#include "core/calls.hpp"
#include "core/spelling.hpp"
#include "util/errors.hpp"

namespace dtest::bench {
namespace {

using detail::Product;
using detail::Value;

constexpr std::size_t most_points = 200'000;

/// The sets of buffers should add up to this, which is twice the L2 cache of a B200.
constexpr double shifted_bytes = 256 << 20;
/// The most calls with buffers of their own, as each has to be filled and verified. Calls too small to reach
/// `shifted_bytes` with so many are bound by latency.
constexpr u64 most_shifted_calls = 128;

u64 calls_in_group(const Point& point) { return std::max<u64>(point.issue.grouped, 1); }

/// The size of one call's buffers, with their guard zones.
double bytes_of_buffers(const Point& point) {
  const double block = static_cast<double>(point.call.count) * static_cast<double>(size_of(point.call.dtype));
  const double input = input_has_blocks(point.call.collective) ? block * point.ranks : block;
  const double output = output_has_blocks(point.call.collective) ? block * point.ranks : block;
  constexpr double guards = 8192;
  return (point.layout.in_place ? std::max(input, output) : input + output) + guards;
}

bool has_data(const Target& target) { return target.collective != Collective::barrier; }
bool has_type(const Target& target) { return has_data(target) && !target.is_copy(); }
bool is_rooted(const Target& target) {
  return has_type(target) && !target.is_operation() && has_root(target.collective);
}

/// The one place that knows which axes a target has, and their order. `visit(name, member, usually_zero)`
template <class Visit>
void each_axis(const Target& target, Point& point, Visit visit) {
  if (has_type(target)) visit("dtype", point.call.dtype, false);
  if (reduces(target.collective)) visit("op", point.call.op, false);
  if (has_data(target)) visit("count", point.call.count, false);
  if (is_rooted(target)) visit("root", point.call.root, false);
  if (target.collective == Collective::send_recv) visit("shift", point.call.root, false);
  visit("ranks", target.gpus > 0 ? point.processes : point.ranks, false);
  if (target.gpus > 0) visit(clique_axis, point.ranks, false);
  visit("layout", point.layout, false);
  visit("grouped", point.issue.grouped, true);
  visit("graph", point.issue.graph, true);
  visit("sync", point.issue.sync, true);
  visit("registered", point.issue.registered, true);
  visit("memory", point.issue.memory, true);
  visit("problem", point.problem, true);
  visit("cycle", point.cycle, true);
  visit("row", point.row, true);
}

void require_power_of_two(std::size_t ranks) {
  if (!std::has_single_bit(ranks))
    throw UsageError(fmt::format("a hypercube needs a power of 2 as its number of ranks, and not {}", ranks));
}

/// The values of the axis `split`, which comes after those of `each_axis`. An id can name any that needs no
/// number.
detail::NamedValues split_values(const Settings& settings) {
  detail::NamedValues values{{0, {"none", std::make_shared<Split>()}}};
  std::vector<Split> splits = settings.workloads.front().splits;
  for (const char* usual : {"host", "rail", "pair"})
    std::ranges::copy(parse_splits(usual), std::back_inserter(splits));
  for (const Split& split : splits) {
    if (split != Split{})
      values[detail::own_value(name(split))] = {name(split), std::make_shared<Split>(split)};
  }
  return values;
}

class Sweeper {
 public:
  Sweeper(const Target& target, const Settings& settings, const Site& site)
      : target_(target), settings_(settings), scope_(site.scope), host_of_(site.host_of) {}

  void add(const Workload& workload, u64 cycle) {
    for (const Split& split : workload.splits) {
      const bool has_groups =
          split.by == Split::By::none || split.is_arithmetic() || !groups_of(split, host_of_).empty();
      if (!has_groups || !target_.allows({}, split)) continue;
      for (const MemoryKind memory : workload.memories) {
        if (!has_data(target_) && memory != MemoryKind::plain) continue;
        Point point{.issue = workload.issue, .cycle = cycle, .split = split, .processes = scope_.ranks};
        point.issue.registered = memory == MemoryKind::registered;
        point.issue.memory = point.issue.registered ? MemoryKind::plain : memory;
        add_calls(workload, point);
      }
    }
  }

  std::vector<Point> points;

 private:
  void add_calls(const Workload& workload, Point point) {
    const std::vector<Dtype>& supported = reduces(target_.collective) ? scope_.dtypes : scope_.moved_dtypes;
    const auto dtypes = !has_type(target_)        ? std::vector{Dtype::uint8}
                        : workload.dtypes.empty() ? supported
                                                  : workload.dtypes;
    for (const u64 ranks : group_sizes(workload)) {
      point.ranks = static_cast<int>(ranks);
      const std::vector<u64> possible_roots = roots(workload, static_cast<u64>(smallest_group(point)));
      for (const Dtype dtype : dtypes) {
        for (const Op op : reduces(target_.collective) ? workload.ops : std::vector{Op::sum}) {
          for (const u64 root : possible_roots) {
            point.call = {target_.collective, dtype, op, 0, static_cast<int>(root)};
            add_cycles(workload, point);
          }
        }
      }
    }
  }

  /// nccl-tests goes through its cycles for each call by itself.
  void add_cycles(const Workload& workload, Point point) {
    if (settings_.perf == nullptr) return add_sizes(workload, point);
    for (point.cycle = 0; point.cycle < settings_.cycles; ++point.cycle) add_sizes(workload, point);
  }

  [[nodiscard]] int smallest_group(const Point& point) const {
    std::size_t least = static_cast<std::size_t>(point.ranks);
    for (const auto& group :
         point.split == Split{} ? std::vector<std::vector<int>>{} : groups_of(point.split, host_of_)) {
      least = std::min(least, group.size());
      if (target_.pattern == PerfPattern::hypercube) require_power_of_two(group.size());
    }
    if (target_.pattern == PerfPattern::hypercube) require_power_of_two(least);
    return static_cast<int>(least);
  }

  [[nodiscard]] int most_ranks() const { return scope_.ranks * std::max(target_.gpus, 1); }

  [[nodiscard]] std::vector<u64> group_sizes(const Workload& workload) const {
    const auto all = static_cast<u64>(most_ranks());
    for (const u64 ranks : workload.ranks) {
      if (ranks > all)
        throw UsageError(fmt::format("--ranks: a group of {} is not possible in a job of {}", ranks, all));
    }
    if (!workload.ranks.empty()) return workload.ranks;
    std::vector<u64> sizes;
    for (u64 ranks = 1; settings_.scaling != Scaling::none && ranks < all; ranks *= 2) sizes.push_back(ranks);
    sizes.push_back(all);
    return sizes;
  }

  [[nodiscard]] std::vector<u64> roots(const Workload& workload, u64 ranks) const {
    if (!is_rooted(target_)) return {target_.collective == Collective::send_recv ? 1 % ranks : 0};
    std::vector<u64> roots = workload.roots;
    for (const u64 root : roots) {
      if (std::cmp_greater_equal(root, most_ranks()))
        throw UsageError(fmt::format("-r: there is no rank {}, only 0 to {}", root, most_ranks() - 1));
    }
    while (workload.roots.empty() && roots.size() < ranks) roots.push_back(roots.size());
    std::erase_if(roots, [&](u64 root) { return root >= ranks; });
    return roots;
  }

  [[nodiscard]] u64 count_for(const Point& point, int group_size, u64 bytes) const {
    const Collective collective = target_.collective;
    const auto ranks = static_cast<u64>(group_size);
    const u64 elements = bytes / size_of(point.call.dtype);
    if (settings_.scaling != Scaling::none) {
      const u64 input = settings_.scaling == Scaling::strong ? elements / ranks : elements;
      return input_has_blocks(collective) ? input / ranks : input;
    }
    const u64 count = count_for_size(collective, point.call.dtype, bytes, group_size);
    // nccl-tests would time an empty call.
    return count > 0 || bytes == 0 || settings_.perf != nullptr ? count : std::max<u64>(elements / ranks, 1);
  }

  void add_sizes(const Workload& workload, Point point) {
    const bool by_size = workload.counts.empty();
    const int group_size = lead_size(point, host_of_);
    std::map<u64, u64> rows;
    for (const u64 value : !has_data(target_) ? std::vector<u64>{0}
                           : by_size          ? workload.sizes
                                              : workload.counts) {
      point.call.count = by_size ? count_for(point, group_size, value) : value;
      if (settings_.perf != nullptr) point.row = rows[point.call.count]++;
      if (settings_.scaling != Scaling::none) point.problem = value;
      if (point.problem > 0 && point.call.count == 0) continue;  // too small to share out
      for (const Layout layout : workload.layouts) {
        point.layout = layout;
        const bool possible = has_type(target_) && !target_.is_operation()
                                  ? !layout.in_place || has_in_place_form(target_.collective)
                                  : layout == Layout{};
        if (possible) add_point(point);
      }
    }
  }

  void add_point(const Point& point) {
    if (points.size() == most_points)
      throw UsageError(fmt::format("a benchmark would have more than {} cases", most_points));
    points.push_back(point);
  }

  const Target& target_;
  const Settings& settings_;
  const Scope& scope_;
  const std::vector<int>& host_of_;
};

}  // namespace

std::vector<Target> all_targets(const Settings& settings) {
  std::vector<Target> targets;
  const int gpus = settings.in_one_process ? static_cast<int>(settings.gpus) : 0;
  const auto add = [&](std::string_view suite, std::string_view name, Target::Type type,
                       Collective collective) {
    if (gpus == 0 || (type == Target::Type::library && collective != Collective::barrier &&
                      collective != Collective::all_to_all_v))
      targets.push_back({.test = {.suite = std::string{suite}, .name = std::string{name}},
                         .type = type,
                         .collective = collective,
                         .gpus = gpus});
  };
  if (const PerfProgram* perf = settings.perf) {
    return {{.test = {.suite = std::string{perf->suite()}, .name = "bench"},
             .collective = perf->collective,
             .pattern = perf->pattern,
             .spread = settings.variables.spread,
             .gpus = gpus}};
  }
  // Those that nccl-tests has come first, in its order.
  std::vector<Collective> collectives;
  for (const PerfProgram& program : perf_programs()) {
    if (program.pattern == PerfPattern::library) collectives.push_back(program.collective);
  }
  for (const Collective collective : all_collectives()) {
    if (std::ranges::count(collectives, collective) == 0) collectives.push_back(collective);
  }
  for (const Collective collective : collectives) {
    const CollectiveTraits traits = traits_of(collective);
    if (!traits.suite.empty() && !extension_of(collective))
      add(traits.suite, traits.test.empty() ? traits.suite : traits.test, Target::Type::library, collective);
  }
  add("copy", "to_device", Target::Type::to_device, Collective::broadcast);
  add("copy", "to_host", Target::Type::to_host, Collective::broadcast);
  add("comm", "init", Target::Type::init, Collective::barrier);
  add("comm", "split", Target::Type::split, Collective::barrier);
  add("comm", "shrink", Target::Type::shrink, Collective::barrier);
  for (const Subject& subject : gpus == 0 ? std::span{subjects()} : std::span<Subject>{})
    targets.push_back(
        {subject.test, Target::Type::own, subject.collective.value_or(Collective::broadcast), &subject});

  std::vector<Test> tests;
  for (Target& target : targets) {
    target.test.variant += "bench";
    // Each of its trials takes GPUs seconds, so it has to be named, on the command line or in a file.
    if (target.makes_communicators()) target.test.opt_in = settings.workloads.front().origin.empty();
    if (target.type == Target::Type::shrink) target.test.min_ranks = 2;
    tests.push_back(target.test);
  }
  name_tests(tests);
  for (std::size_t index = 0; index < tests.size(); ++index) targets[index].test = std::move(tests[index]);
  return targets;
}

std::vector<Point> points_of(const Target& target, const Settings& settings, const Site& site) {
  Sweeper sweeper{target, settings, site};
  for (u64 cycle = 0; cycle < (settings.perf != nullptr ? 1 : settings.cycles); ++cycle) {
    for (const Workload& workload : settings.workloads) {
      const bool named = std::ranges::count(workload.suites, normalized(target.test.suite), normalized) > 0;
      if (named || (workload.suites.empty() && (workload.origin.empty() || !target.makes_communicators())))
        sweeper.add(workload, cycle);
    }
  }
  return std::move(sweeper.points);
}

std::vector<Product> sweep_of(const Target& target, const std::vector<Point>& points,
                              const Settings& settings) {
  const auto splits = std::make_shared<detail::NamedValues>(split_values(settings));
  std::vector<Product> products;
  for (Point point : points) {
    Product& product = products.emplace_back();
    const auto add = [&](const char* name, auto member, bool usually_zero) {
      const Value value = detail::to_value(member);
      product.push_back({name, [value](const Scope&) { return std::vector{value}; }, false, usually_zero});
    };
    each_axis(target, point, add);
    add("split", point.split == Split{} ? 0 : detail::own_value(name(point.split)), true);
    product.back().named = splits;
  }
  return products;
}

void require_cases(const std::vector<Target>& targets, const Settings& settings, const Site& site) {
  for (const Workload& workload : settings.workloads) {
    if (workload.origin.empty()) continue;
    for (const std::string& suite :
         workload.suites.empty() ? std::vector<std::string>{""} : workload.suites) {
      const auto has_cases = [&](const Target& target) {
        if (!suite.empty() && normalized(suite) != normalized(target.test.suite)) return false;
        if (!target.allows(workload.issue)) return false;
        Sweeper sweeper{target, settings, site};
        sweeper.add(workload, 0);
        return !sweeper.points.empty();
      };
      if (std::ranges::none_of(targets, has_cases))
        throw UsageError(fmt::format("{}: these options leave nothing to time{}", workload.origin,
                                     suite.empty() ? "" : " in " + suite));
    }
  }
}

Point point_at(const Target& target, const Value* values, const Settings& settings) {
  Point point{{target.collective, Dtype::uint8}};
  each_axis(target, point, [&]<class Member>(const char* name, Member& member, bool usually_zero) {
    const Value value = *values++;
    const Value most = std::is_same_v<Member, Sync>         ? 3
                       : std::is_same_v<Member, MemoryKind> ? 2
                       : std::is_same_v<Member, bool>       ? 1
                                                            : largest_count;
    if (usually_zero && (value < 0 || value > most))
      throw UsageError(fmt::format("{}={} is not between 0 and {}", name, value, most));
    member = detail::from_value<Member>(value);
  });
  if (point.issue.graph > 0 && point.issue.sync != Sync::none) throw UsageError("a graph cannot hold a wait");
  if (*values != 0) point.split = *static_cast<const Split*>(split_values(settings).at(*values).value.get());
  return point;
}

int lead_size(const Point& point, const std::vector<int>& host_of) {
  if (point.split == Split{}) return point.ranks;
  if (point.ranks != std::ssize(host_of))
    throw UsageError("a split divides all ranks of the job, and no smaller group");
  const auto groups = groups_of(point.split, host_of);
  return groups.empty() ? 1 : static_cast<int>(groups.front().size());
}

std::size_t buffer_sets(const Point& point, const Method& method, bool on_gpu) {
  if (!on_gpu || point.call.collective == Collective::barrier || method.verifies_each_call) return 1;
  const u64 width = calls_in_group(point);
  const double to_outgrow_cache =
      std::ceil(shifted_bytes / (bytes_of_buffers(point) * static_cast<double>(width)));
  const u64 turns = method.trials * turns_in_trial(method, size_of_call(point.call, point.ranks), on_gpu);
  // Each registration maps its buffer into the peers, and may take one of a switch's few multicast objects.
  const u64 most_calls = point.issue.kind_of_memory() != MemoryKind::plain ? 8 : most_shifted_calls;
  return std::max<u64>(std::min({static_cast<u64>(to_outgrow_cache), most_calls / width, turns}), 1);
}

double memory_for(const Target& target, const Point& point, const Method& method, bool on_gpu) {
  const u64 sets = target.is_copy() ? 1 : buffer_sets(point, method, on_gpu);
  // The last timed call has buffers of its own, and the pool rounds up.
  return 1.125 * bytes_of_buffers(point) * static_cast<double>(sets * calls_in_group(point) + 1);
}

}  // namespace dtest::bench

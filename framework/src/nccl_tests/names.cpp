#include "nccl_tests/names.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "core/calls.hpp"
#include "util/errors.hpp"
#include "util/number.hpp"
#include "util/text.hpp"

namespace dtest::bench {
namespace {

/// Whether a split is none, or by a mask of 0.
bool keeps_one_group(std::string_view typed) {
  std::string value = lower_case(typed);
  std::erase(value, ' ');
  std::string_view mask = value;
  mask.remove_prefix(mask.starts_with("and") ? 3 : mask.starts_with('&') ? 1 : 0);
  if (mask.starts_with("0x") || mask.starts_with("0b")) mask.remove_prefix(2);
  return mask.find_first_not_of('0') == std::string_view::npos;
}

}  // namespace

std::span<const PerfProgram> perf_programs() {
  static constexpr auto programs = std::to_array<PerfProgram>({
      {"all_reduce_perf", Collective::all_reduce},
      {"all_gather_perf", Collective::all_gather},
      {"reduce_scatter_perf", Collective::reduce_scatter},
      {"broadcast_perf", Collective::broadcast},
      {"reduce_perf", Collective::reduce},
      {"alltoall_perf", Collective::all_to_all},
      {"gather_perf", Collective::gather},
      {"scatter_perf", Collective::scatter},
      {"sendrecv_perf", Collective::send_recv},
  });
  return programs;
}

const PerfProgram* find_perf_program(std::string_view name) {
  if (name.ends_with("_mpi")) name.remove_suffix(4);  // as nccl-tests' own NAME_SUFFIX is mostly set
  const auto found = std::ranges::find(perf_programs(), name, &PerfProgram::name);
  return found == perf_programs().end() ? nullptr : &*found;
}

std::span<const ForeignFlag> foreign_flags() {
  static constexpr auto flags = std::to_array<ForeignFlag>({
      {"nthreads", 't', "1", "dtest has one process for each GPU; use -g N, or a launcher"},
      {"parallel_init", 'p', "0", "dtest has one process for each GPU, and they always start together"},
      {"stream_null", 'y', "0", "dtest always uses a stream of its own"},
      {"report_cputime", 'C', "0", "dtest gives the device's time only"},
      {"report_timestamps", 'S', "0", "another column would break the table's parsers"},
      {"output_file", 'J', "", "--results DIR writes results.json, which has another form"},
      {"device_implementation", 'D', "0", "dtest times NCCL's host API only"},
      {"device_cta_count", 'V', "16", "dtest times NCCL's host API only"},
      {"memory", 'M', "0", "dtest has no report of NCCL's memory"},
      {"per_iter_timing", 'I', "0", "use -n 1 --trials N --results DIR, which keeps every sample"},
      {"per_iter_skip", 'K', "0", "use -w N for calls that are not to count"},
  });
  return flags;
}

double parse_real(std::string_view text) {
  const double number = number_in(trimmed(text)).value_or(-1);
  if (number < 0) throw UsageError(fmt::format("'{}' is not a number such as 2 or 1.5", text));
  return number;
}

std::optional<double> read_perf_variables() {
  const auto refuse = [](const char* name, std::string_view why) {
    throw UsageError(fmt::format("{}={} is not supported: {}", name, environment(name), why));
  };
  if (!environment("NCCL_TESTS_DEVICE").empty())
    refuse("NCCL_TESTS_DEVICE", "choose GPUs with CUDA_VISIBLE_DEVICES");
  for (const char* name : {"NCCL_TESTS_SPLIT", "NCCL_TESTS_SPLIT_MASK"}) {
    if (!keeps_one_group(environment(name))) refuse(name, "dtest times one group at a time");
  }
  const std::string floor = environment("NCCL_TESTS_MIN_BW");
  if (floor.empty()) return std::nullopt;
  return prefixed("NCCL_TESTS_MIN_BW: ", [&] { return parse_real(floor); });
}

std::string_view perf_name(Dtype dtype) {
  switch (dtype) {
    case Dtype::float8_e4m3: return "f8e4m3";
    case Dtype::float8_e5m2: return "f8e5m2";
    case Dtype::float16: return "half";
    case Dtype::float32: return "float";
    case Dtype::float64: return "double";
    default: return name(dtype);
  }
}

std::string_view perf_name(Op op) { return op == Op::premulsum ? "mulsum" : name(op); }

double bus_factor(Collective collective, int ranks) {
  const double others = static_cast<double>(ranks - 1) / ranks;
  return collective == Collective::all_reduce ? 2 * others : traits_of(collective).has_blocks() ? others : 1;
}

std::uint64_t count_for_size(Collective collective, Dtype dtype, std::uint64_t bytes, int ranks) {
  return (traits_of(collective).has_blocks() ? bytes / static_cast<std::uint64_t>(ranks) / 16 * 16 : bytes) /
         size_of(dtype);
}

}  // namespace dtest::bench

// Lossy collectives and operations, for test_bounds.py. The variables CLAIMS and DOES each describe an
// implementation, such as "bits=8 block=32 algorithm=two_shot".
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include <dtest/dtest.hpp>

namespace lossy_subjects {
namespace {

using namespace dtest;
using Values = std::vector<double>;

std::string setting(const char* variable, const std::string& key, const char* otherwise = "") {
  const char* const given = std::getenv(variable);
  const std::string text = std::string{" "} + (given == nullptr ? "" : given) + " ";
  const std::size_t at = text.find(" " + key + "=");
  if (at == std::string::npos) return otherwise;
  const std::size_t start = at + key.size() + 2;
  return text.substr(start, text.find(' ', start) - start);
}

Dtype dtype_named(const std::string& text) {
  for (const Dtype dtype : {Dtype::float16, Dtype::bfloat16, Dtype::float8_e4m3, Dtype::float8_e5m2}) {
    if (name(dtype) == text) return dtype;
  }
  return Dtype::float32;
}

Accuracy accuracy_in(const char* variable) {
  Accuracy accuracy{.accumulator = dtype_named(setting(variable, "accumulator"))};
  if (const std::string relative = setting(variable, "relative"); !relative.empty())
    accuracy.tolerance = Tolerance{.relative = std::stod(relative)};
  if (const std::string largest = setting(variable, "largest"); !largest.empty())
    accuracy.largest = std::stod(largest);
  if (setting(variable, "block").empty()) return accuracy;
  const std::string algorithm = setting(variable, "algorithm");
  accuracy.codec = Codec{.bits = std::stoi(setting(variable, "bits", "8")),
                         .block = std::stoul(setting(variable, "block")),
                         .scale = dtype_named(setting(variable, "scale")),
                         .algorithm = algorithm == "ring"       ? Codec::Algorithm::ring
                                      : algorithm == "two_shot" ? Codec::Algorithm::two_shot
                                                                : Codec::Algorithm::one_shot};
  accuracy.codec->keeps_non_finite = setting(variable, "finite").empty();
  if (!setting(variable, "code").empty()) accuracy.codec->float_code = dtype_named(setting(variable, "code"));
  return accuracy;
}

Values through(const std::optional<Codec>& codec, Values values) {
  if (!codec) return values;
  const double greatest =
      codec->float_code ? precision_of(*codec->float_code).largest : std::ldexp(1, codec->bits - 1) - 1;
  for (std::size_t first = 0; first < values.size(); first += codec->block) {
    const auto block = std::span{values}.subspan(first, std::min(codec->block, values.size() - first));
    double most = 0;
    for (const double value : block) most = std::max(most, std::abs(value));
    const double scale = round_to(codec->scale, most / greatest);
    for (double& value : block) {
      const double code = scale == 0 ? 0 * value : std::clamp(value / scale, -greatest, greatest);
      value = static_cast<float>(
          scale * (codec->float_code ? round_to(*codec->float_code, code) : std::nearbyint(code)));
    }
  }
  return values;
}

std::vector<Values> inputs_of_all(World& world, View input) {
  const AnyBuffer all = world.allocate(input.dtype, input.count * static_cast<std::size_t>(world.size()));
  world.all_gather(input, all);
  std::vector<Values> inputs;
  for (std::size_t rank = 0; std::cmp_less(rank, world.size()); ++rank)
    inputs.push_back(world.download(all.view().part(rank * input.count, input.count)));
  return inputs;
}

struct Lossy {
  static Domain domain() {
    return {
        .dtypes = {dtype_named(setting("CLAIMS", "dtype"))}, .ops = {Op::sum, Op::avg}, .most_bytes = 16'384};
  }
  static Accuracy accuracy() { return accuracy_in("CLAIMS"); }

  void all_reduce(World& world, View input, View output, Op op) {
    const auto algorithm = does.codec.value_or(Codec{}).algorithm;
    const bool is_ring = algorithm == Codec::Algorithm::ring;
    Values sums(input.count);
    for (const Values& each : inputs_of_all(world, input)) {
      const Values terms = is_ring ? each : through(does.codec, each);
      for (std::size_t i = 0; i < sums.size(); ++i)
        sums[i] = round_to(does.accumulator.value_or(input.dtype), sums[i] + terms[i]);
      if (is_ring) sums = through(does.codec, sums);
    }
    if (algorithm == Codec::Algorithm::two_shot) sums = through(does.codec, sums);
    for (double& sum : sums)
      sum *= (1 + does.tolerance.value_or(Tolerance{}).relative) / (op == Op::avg ? world.size() : 1);
    if (!setting("DOES", "finite").empty())
      std::ranges::replace_if(sums, [](double sum) { return !std::isfinite(sum); }, 0);
    world.copy(world.upload(sums, output.dtype), output);
  }

  void all_gather(World& world, View input, View output) {
    if (!does.codec) return world.all_gather(input, output);
    Values all;
    for (const Values& each : inputs_of_all(world, input))
      std::ranges::copy(through(does.codec, each), std::back_inserter(all));
    world.copy(world.upload(all, output.dtype), output);
  }

  Accuracy does = accuracy_in("DOES");
};

TEST_SUITE("lossy") { DTEST_CONFORMANCE("subject", Lossy); }

enum class Slip : std::uint8_t {
  none,
  unwritten,
  past_the_end,
  changed_input,
  stale,
  unverified,
  no_reference
};

TEST_SUITE("operation") {
  DTEST_CASE("a bound that says nothing") {
    OperationTrial trial{world,
                         {{"x", Dtype::bfloat16, 4096, 0.5, 1}},
                         {{"y", Dtype::bfloat16, 1}},
                         [](const OperationTrial::Values& values) {
                           values.output("y")[0] =
                               Bounded::sum(values.input("x", values.rank), Dtype::bfloat16);
                         }};
    world.copy(world.upload({0.0}, Dtype::bfloat16), trial["y"]);
    trial.verify();
  }

  DTEST_CASE("silu that overflows") {
    constexpr std::size_t count = 1000;
    OperationTrial trial{world,
                         {{"x", Dtype::float32, count, -120, 120}},
                         {{"x", Dtype::float32, count}},
                         [](const OperationTrial::Values& values) {
                           std::ranges::transform(values.input("x", values.rank), values.output("x").begin(),
                                                  [](const Bounded& x) { return x / (1 + exp(-x)); });
                         }};
    Values y = world.download(trial["x"]);
    for (double& each : y) each = static_cast<float>(each) / (1 + std::exp(static_cast<float>(-each)));
    world.copy(world.upload(y, Dtype::float32), trial["x"]);
    trial.verify();
  }

  DTEST_SWEEP("softmax", named_axis<Slip>("slip", {{"none", Slip::none},
                                                   {"unwritten", Slip::unwritten},
                                                   {"past_the_end", Slip::past_the_end},
                                                   {"changed_input", Slip::changed_input},
                                                   {"stale", Slip::stale},
                                                   {"unverified", Slip::unverified},
                                                   {"no_reference", Slip::no_reference}})) {
    const Slip slip = std::get<0>(point);
    constexpr std::size_t count = 100;
    OperationTrial trial{world,
                         {{"x", Dtype::float16, count, -8, 8}},
                         {{"y", Dtype::float32, count}},
                         [&](const OperationTrial::Values& values) {
                           std::vector<Bounded> powers;
                           for (const Bounded& x : values.input("x", values.rank)) powers.push_back(exp(x));
                           for (std::size_t i = slip == Slip::no_reference ? 1 : 0; i < count; ++i)
                             values.output("y")[i] = powers[i] / Bounded::sum(powers);
                         }};
    Values y;
    for (int round = 0; round < 2; ++round) {
      if (round > 0) trial.renew();
      if (round == 0 || slip != Slip::stale) {
        y = world.download(trial["x"]);
        float total = 0;
        for (double& each : y) total += static_cast<float>(each = std::exp(static_cast<float>(each)));
        for (double& each : y) each = static_cast<float>(each) / total;
      }
      Values written = y;
      written.resize(count + (slip == Slip::past_the_end ? 1 : 0) - (slip == Slip::unwritten ? 1 : 0));
      world.copy(world.upload(written, Dtype::float32), {trial["y"].data, written.size(), Dtype::float32});
      if (slip == Slip::changed_input) world.copy(world.upload({9.0}, Dtype::float16), trial["x"].part(3, 1));
      if (slip != Slip::unverified) trial.verify();
    }
  }
}

}  // namespace
}  // namespace lossy_subjects

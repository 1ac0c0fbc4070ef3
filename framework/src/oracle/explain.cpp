#include "oracle/explain.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "core/text.hpp"
#include "oracle/oracle.hpp"

namespace dtest::oracle {
namespace {

constexpr int shown_elements = 3;

Expectation expected_in(const Job& job, Region region, u64 index) {
  return region == output ? expected_at(job.recipe, index)
                          : Expectation::exactly(input_at(job.recipe, job.rank, index));
}

std::string show(const Format& format, const Expectation& expected) {
  switch (expected.match) {
    case Expectation::Match::bits: return show_value(format, expected.bits);
    case Expectation::Match::any_nan: return "nan";
    case Expectation::Match::any_zero: return "0";
    default: return fmt::format("{} +/- {:.2g}", expected.center, expected.radius);
  }
}

Finding explain_elements(const Job& job, const Summary& summary, Region region, const Download& download) {
  const Tally& tally = summary.regions[region];
  const Format& format = job.recipe.format;
  std::string text =
      fmt::format("{} of {} {}, in {}..{}", tally.wrong,
                  counted(job.count, region == output ? "output element" : "input element"),
                  region == output ? "wrong" : "changed by the call", tally.first(), tally.last);
  int shown = 0;
  each_wrong(job, summary, region, download, [&](u64 index, u64 bits) {
    const bool poison = region == output && !job.in_place() && bits == poison_at(job.recipe, index);
    text += fmt::format("\n[{}]  expected {}  got {}{}", index, show(format, expected_in(job, region, index)),
                        show_value(format, bits), poison ? ", as before the call" : "");
    return ++shown < shown_elements;
  });
  return {Kind::wrong_data, region == output ? "wrong output" : "changed input", text, "", region == output};
}

Finding explain_guard(const Job& job, const Tally& tally, Region region, const Download& download) {
  const bool before = region == before_output || region == before_input;
  const std::string site = fmt::format("write {} the {}", before ? "before" : "after",
                                       region >= before_input ? "input" : "output");
  std::array<std::byte, guard_bytes> bytes{};
  download(bytes.data(), start_of(job, region), bytes.size());
  const auto offset = [&](u64 position) {
    return static_cast<std::int64_t>(position) +
           (before ? -std::int64_t{guard_bytes} : static_cast<std::int64_t>(job.bytes()));
  };
  const auto first = static_cast<u32>(tally.first());
  return {
      Kind::wrong_data, site,
      fmt::format(
          "a {}: {} changed, at offsets {}..{} of a {}-byte buffer\n[byte {}]  expected {:#04x}  got {:#04x}",
          site, counted(tally.wrong, "byte"), offset(first), offset(tally.last), job.bytes(), offset(first),
          std::to_integer<int>(guard_at(job, region, first)), std::to_integer<int>(bytes.at(first))),
      "", false};
}

}  // namespace

bool each_wrong(const Job& job, const Summary& summary, Region region, const Download& download,
                const std::function<bool(u64, u64)>& visit) {
  const Tally& tally = summary.regions[region];
  const Format& format = job.recipe.format;
  std::vector<u64> window(4096);
  for (u64 first = tally.first(); tally.wrong > 0 && first <= tally.last; first += window.size()) {
    const u64 count = std::min<u64>(window.size(), tally.last - first + 1);
    download(window.data(), start_of(job, region) + first * format.bytes, count * format.bytes);
    for (u64 i = 0; i < count; ++i) {
      const u64 bits = load(format, window.data(), i);
      if (!expected_in(job, region, first + i).accepts(format, bits) && !visit(first + i, bits)) return false;
    }
  }
  return true;
}

Finding explain(const Job& job, const Summary& summary, Region region, const Download& download) {
  return region <= input ? explain_elements(job, summary, region, download)
                         : explain_guard(job, summary.regions[region], region, download);
}

std::string show_value(const Format& format, u64 bits) {
  if (!format.is_float) {
    return format.is_signed ? std::to_string(static_cast<std::int64_t>(extend(format, bits)))
                            : std::to_string(bits);
  }
  const double value = decode_float(format, bits);
  return format.bytes == 8 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
}

}  // namespace dtest::oracle

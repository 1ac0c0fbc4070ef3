#include "oracle/diagnosis/explain.hpp"

#include <array>

#include <fmt/format.h>

#include "oracle/diagnosis/diagnosis.hpp"
#include "oracle/oracle.hpp"
#include "util/text.hpp"

namespace dtest::oracle {
namespace {

constexpr int shown_elements = 2;

std::string show(const Format& format, const Expectation& expected) {
  switch (expected.match) {
    case Expectation::Match::bits: return show_value(format, expected.bits);
    case Expectation::Match::any_nan: return "nan";
    case Expectation::Match::any_zero: return "0";
    default: return fmt::format("{} +/- {:.2g}", expected.center, expected.radius);
  }
}

Finding explain_elements(const Scene& scene, Region region) {
  const Job& job = scene.job;
  const Tally& tally = scene.summary.regions[region];
  const Format& format = job.recipe.format;
  Finding finding{Kind::wrong_data, region == output ? "wrong output" : "changed input"};
  std::string& text = finding.text =
      fmt::format("{} of {} {}, in {}..{}", tally.wrong,
                  region == output ? counted(job.output_count(), "output element")
                                   : counted(job.input_count(), "input element"),
                  region == output ? "wrong" : "changed by the call", tally.first(), tally.last);
  if (region == output) {
    finding.received = true;
    finding.clue = diagnose(scene);
    if (!finding.clue.sources.empty()) text += ", in the data from " + name_ranks(finding.clue.sources);
  }
  int shown = 0;
  some_wrong(scene, region, [&](u64 index, u64 bits) {
    const bool as_before = region == output && bits == output_before(job, index);
    text += fmt::format("\n[{}]  expected {}  got {}{}", index, show(format, expected_in(job, region, index)),
                        show_value(format, bits), as_before ? ", as before the call" : "");
    return ++shown < shown_elements;
  });
  return finding;
}

Finding explain_guard(const Scene& scene, Region region) {
  const Job& job = scene.job;
  const Tally& tally = scene.summary.regions[region];
  const bool before = region == before_output || region == before_input;
  const std::string site = fmt::format("write {} the {}", before ? "before" : "after",
                                       region >= before_input ? "input" : "output");
  std::array<std::byte, guard_bytes> bytes{};
  scene.download(bytes.data(), start_of(job, region), bytes.size());
  const auto offset = [&](u64 position) {
    return static_cast<std::int64_t>(position) +
           (before ? -std::int64_t{guard_bytes} : static_cast<std::int64_t>(bytes_beside(job, region)));
  };
  const auto first = static_cast<u32>(tally.first());
  return {
      .kind = Kind::wrong_data,
      .site = site,
      .text = fmt::format(
          "a {}: {} changed, at offsets {}..{} of a {}-byte buffer\n[byte {}]  expected {:#04x}  got {:#04x}",
          site, counted(tally.wrong, "byte"), offset(first), offset(tally.last), bytes_beside(job, region),
          offset(first), std::to_integer<int>(guard_at(job, region, first)),
          std::to_integer<int>(bytes.at(first))),
      .is_stray_write = true};
}

}  // namespace

Finding explain(const Scene& scene, Region region) {
  return region <= input ? explain_elements(scene, region) : explain_guard(scene, region);
}

Finding explain_access(bool writes, std::ptrdiff_t offset, std::size_t bytes, bool of_input) {
  const bool is_inside = offset >= 0 && static_cast<std::size_t>(offset) < bytes;
  const std::string what = fmt::format("{} {} the {}", writes ? "write" : "read",
                                       is_inside    ? "to"
                                       : offset < 0 ? "before"
                                                    : "after",
                                       of_input ? "input" : "output");
  return {.kind = Kind::wrong_data,
          .site = is_inside ? "changed input" : what,
          .text = fmt::format("a {}, at offset {} of a {}-byte buffer", what, offset, bytes),
          .is_stray_write = writes && !is_inside};
}

u64 symptom_of(const Scene& scene) {
  u64 hash = 0;
  for (const Tally& tally : scene.summary.regions)
    hash = combine(combine(combine(hash, tally.wrong), tally.first()), tally.last);
  some_wrong(scene, output, [&](u64 /*index*/, u64 bits) {
    hash = combine(hash, bits);
    return false;
  });
  return hash;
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

#include "world/known_defects.hpp"

#include "oracle/oracle.hpp"

namespace dtest {
namespace {

using Symptom = KnownDefect::Symptom;

template <class Fits>
std::string find_defect(const std::vector<KnownDefect>& all, Symptom symptom,
                        const Circumstances& circumstances, Fits fits) {
  for (const KnownDefect& defect : all) {
    if (defect.symptom == symptom && defect.applies(circumstances) && fits(defect)) return defect.description;
  }
  return "";
}

}  // namespace

std::string KnownDefects::of_wrong_output(const Circumstances& circumstances,
                                          const oracle::Scene& scene) const {
  const oracle::Job& job = scene.job;
  return find_defect(all, Symptom::wrong_output, circumstances, [&](const KnownDefect& defect) {
    return oracle::each_wrong(scene, oracle::output, [&](u64 index, u64 bits) {
      const oracle::Origin origin = origin_of(job, index);
      const auto input = [&](int rank) {
        return oracle::input_at(job.recipe, static_cast<u32>(rank), origin.index);
      };
      return defect.gives(circumstances,
                          {index, bits, oracle::output_before(job, index), origin.written, input,
                           [&](int rank) { return oracle::scalar_of(job.recipe, static_cast<u32>(rank)); }});
    });
  });
}

std::string KnownDefects::of_error(const Circumstances& circumstances, int code) const {
  return find_defect(all, Symptom::error, circumstances,
                     [&](const KnownDefect& defect) { return defect.code == code; });
}

std::string KnownDefects::of_leak(std::string_view resource, int ranks) const {
  return find_defect(all, Symptom::leak, {.ranks = ranks},
                     [&](const KnownDefect& defect) { return defect.resource == resource; });
}

std::string KnownDefects::of_crash(const Circumstances& circumstances) const {
  return find_defect(all, Symptom::crash, circumstances, [](const KnownDefect&) { return true; });
}

}  // namespace dtest

#include "defects.hpp"

#include <gloo/types.h>

#include <algorithm>
#include <set>

namespace dtest::gloo_backend {
namespace {

/// Gloo skips the assignment of a float16 whose value is the old one's bits, read as a whole number. So the
/// element must have such a pair among its partial results, which are those of ranks that follow each other
/// around the ring.
bool lost_an_assignment(const Circumstances& c, const WrongElement& element) {
  std::set<std::uint16_t> values{static_cast<std::uint16_t>(element.before),
                                 static_cast<std::uint16_t>(element.bits)};
  for (int first = 0; first < c.ranks; ++first) {
    for (const int step : {1, c.ranks - 1}) {
      std::uint16_t partial = 0;
      for (int taken = 0; taken < c.ranks; ++taken) {
        const int rank = (first + taken * step) % c.ranks;
        auto next = static_cast<std::uint16_t>(element.input(rank));
        if (c.call.op == Op::premulsum)
          host_arithmetic::scale({&next, 1, Dtype::float16, element.scalar(rank)}, &next);
        if (taken > 0) host_arithmetic::combine(Dtype::float16, c.call.op, &partial, &next, &next, 1);
        values.insert(partial = next);
      }
    }
  }
  return element.is_written && std::ranges::any_of(values, [&](std::uint16_t old) {
           const std::uint16_t lost = gloo::cpu_float2half_rn(static_cast<float>(old)).x;
           return lost != old && values.contains(lost);
         });
}

}  // namespace

std::vector<KnownDefect> gloo_defects() {
  return {{KnownDefect::Symptom::crash,
           "Gloo divides by zero in an all-gather of no elements "
           "(https://github.com/pytorch/pytorch/issues/85234)",
           [](const Circumstances& c) {
             return c.call.collective == Collective::all_gather && c.call.count == 0 && c.ranks > 1 &&
                    c.algorithm.empty();
           }},
          {KnownDefect::Symptom::crash,
           "Gloo's reduce-scatter hangs when a rank with an empty share lies between two others",
           [](const Circumstances& c) {
             return c.call.collective == Collective::reduce_scatter_v && c.ranks > 2;
           }},
          {.description = "Gloo's float16 keeps its old value when the new one equals the old one's bits "
                          "(https://github.com/pytorch/pytorch/issues/152300)",
           .applies =
               [](const Circumstances& c) {
                 return reduces(c.call.collective) && c.call.dtype == Dtype::float16;
               },
           .gives = lost_an_assignment}};
}

}  // namespace dtest::gloo_backend

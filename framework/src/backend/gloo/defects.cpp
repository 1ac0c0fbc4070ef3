#include "defects.hpp"

#include <gloo/types.h>

#include <algorithm>
#include <bit>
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

/// The class halves the input into chunks, whose owners then send each rank its share. They also send an
/// empty one that lies inside their chunk, and its rank does not wait for that.
bool sends_an_empty_share(const Blocks& shares) {
  if (shares.empty()) return false;
  const std::size_t chunks = std::bit_floor(shares.size());
  const std::size_t total = shares.back().offset + shares.back().count;
  const std::size_t chunk = (total + chunks - 1) / chunks;
  for (std::size_t rank = 0; rank < shares.size(); ++rank) {
    const auto [offset, count] = shares[rank];
    if (count > 0 || offset == total || offset % chunk == 0) continue;
    std::size_t owner = 0;  // The chunk's number, with its bits reversed.
    for (std::size_t bit = 1; bit < chunks; bit *= 2) owner = 2 * owner + offset / chunk / bit % 2;
    if (owner != rank) return true;
  }
  return false;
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
             return c.call.collective == Collective::reduce_scatter_v && sends_an_empty_share(c.shares);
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

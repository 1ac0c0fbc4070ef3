// Usage: write_program BACKEND MODE SYMPTOM. Prints the program that `dtest reproduce` would write for a
// script on 3 ranks with every collective, layout and kind of data, and checks for the symptom of that
// number.
#include <cstdio>

#include "commands/reproduce/program.hpp"
#include "core/calls.hpp"

using namespace dtest;

int main(int /*argc*/, char** argv) {
  reproduce::Shrunk shrunk{{.members = {2, 0, 1}, .rounds = 2, .mode = argv[2]},
                           {.symptom = static_cast<reproduce::Showing::Symptom>(std::stoi(argv[3]))}};
  const auto speaker = make_dialect(argv[1], shrunk.script);
  std::uint32_t turn = 0;
  for (const Collective collective : all_collectives()) {
    if (traits_of(collective).suite.empty() || collective == Collective::barrier) continue;
    for (const Dtype dtype :
         {Dtype::int8, Dtype::int64, Dtype::float16, Dtype::bfloat16, Dtype::float32, Dtype::float64}) {
      ++turn;
      const bool is_bounded = dtype == Dtype::float32 && !is_scan(collective);
      const Call call{collective, dtype, reduces(collective) && turn % 4 == 0 ? Op::max : Op::sum,
                      3 + turn % 5,
                      has_root(collective) || is_pairwise(collective) ? 1 + static_cast<int>(turn % 2) : 0};
      const std::uint64_t section = turn % 3 == 0 ? 0 : turn / 3 + 1;
      if (!speaker->why_not(call).empty()) continue;
      shrunk.script.steps.push_back(
          {.call = call,
           .layout = {turn % 2 == 0 && has_in_place_form(collective), static_cast<std::uint16_t>(turn % 3),
                      1},
           .fence = turn % 5 == 0 ? Fence::behind : Fence::none,
           .times = 1 + turn % 4 / 2,
           .section = section,
           .grouped = section == 0 ? is_pairwise(collective) && turn % 2 == 0 : section % 2 == 0,
           .pattern = is_scan(collective) ? Pattern::exact  // A scan has no other.
                      : is_bounded        ? Pattern::random
                      : turn % 4 == 1     ? Pattern::sentinels
                                          : Pattern::special,
           .keys = {turn, turn * 7, turn * 11},
           .is_plain = !is_bounded && turn % 7 < 2,
           .period = 7});
    }
  }
  std::puts(reproduce::write_program(shrunk, *make_dialect(argv[1], shrunk.script), "a line that ends in \\")
                .c_str());
}

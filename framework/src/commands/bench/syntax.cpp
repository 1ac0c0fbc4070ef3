#include "commands/bench/settings.hpp"

namespace dtest::bench {

Syntax syntax() {
  using enum OptionGroup;
  Syntax made{
      .groups = {console, reports, setup, job, selection},
      .own =
          {
              {"minbytes", 'b', "SIZE", "The least size (default 8)"},
              {"maxbytes", 'e', "SIZE", "The greatest size (default 32M)"},
              {"stepfactor", 'f', "X", "Multiply the size by X (default 4)"},
              {"stepbytes", 'i', "SIZE", "Or add this to it"},
              {"count", 0, "LIST", "Element counts in place of sizes"},
              {"dtype", 'd', "LIST", "Types, or all (default float32)"},
              {"op", 'o', "LIST", "Ops, or all (default sum)"},
              {"root", 'r', "LIST", "Roots, or all (default 0)"},
              {"ranks", 0, "LIST", "Group sizes (default: all ranks)"},
              {"layout", 0, "LIST", "Buffer layouts: aligned (default), inplace, send+1:recv+3"},
              {"unalign", 'u', "N", "Offset both buffers by N elements"},
              {"scaling", 0, "KIND", "strong or weak: run on 1, 2, 4 ... n ranks, and give the efficiency"},
              OptionSpec{"workloads", 0, "FILE", "Named groups of lines of these options"}.as_input(),
              {"group", 0, "A,B", "Only these groups of that file"},
              {"trials", 0, "N", "Samples for each case (default 20)"},
              {"iters", 'n', "N", "Calls in each trial (default: 50; fewer above 320K, but 10 on a GPU)"},
              {"warmup_iters", 'w', "N", "Calls before the first trial (default 5)"},
              {"check", 'c', "N", "Verified calls before those (default 1); 0 verifies nothing"},
              {"average", 'a', "N",
               "A trial's time: 0 rank 0's, 1 the mean, 2 the least, 3 the greatest (default)"},
              {"agg_iters", 'm', "N", "Make each call a group of N"},
              {"cudagraph", 'G', "N", "Capture a trial's calls, and launch the graph N times"},
              {"blocking", 'z', "N", "After each call: 1 wait and meet, 2 wait, 3 wait and meet untimed"},
              {"local_register", 'R', "0|1", "Register the buffers"},
              {"run_cycles", 'N', "N", "Go through all cases N times"},
              {"ngpus", 'g', "N", "Without a launcher: start N ranks"},
              {"baseline", 0, "DIR", "Compare with these results, or logs of nccl-tests", Effect::none},
              {"alpha", 0, "RATE", "As for dtest compare", Effect::none},
              {"min-effect", 0, "RATE", "As for dtest compare", Effect::none},
              {"threshold", 0, "RATE", "As for dtest compare", Effect::none},

              {"cta_policy", 'x', "N", nullptr},
              {"perf-name", 0, "NAME", nullptr},
              {"rehearse", 0, nullptr, nullptr},
          },
      .letters = {{"timeout", 'T'}}};
  for (const ForeignFlag& flag : foreign_flags()) made.own.emplace_back(flag.name, flag.letter, "N", nullptr);
  return made;
}

}  // namespace dtest::bench

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/nccl/preflight/checks.hpp"
#include "backend/nccl/preflight/rules.hpp"

namespace dtest::preflight {
namespace {

using enum Severity;

TextOf version_of(const char* part) {
  return [part](const Facts& facts) { return facts.version_of(part); };
}

void require_alike(Check& check, const Ranks& ranks, const char* part, Diagnostic remark) {
  if (differs(ranks, version_of(part))) note_any(check, ranks, std::move(remark), version_of(part));
}

}  // namespace

Check check_program(const Ranks& ranks) {
  Check check{"program", "one build of dtest, one MPI, the same options"};
  require_alike(check, ranks, "dtest",
                {problem, "the ranks run different binaries", "Copy one build to every host."});
  require_alike(check, ranks, "MPI",
                {problem, "the ranks loaded different MPI libraries",
                 "Install one version everywhere, and pass LD_LIBRARY_PATH on to every host."});
  require_alike(check, ranks, "options",
                {problem, "the ranks have different options",
                 "Put them on the command line, or use dtest launch, which passes DTEST_* on."});
  if (!check.diagnostics.empty()) check.summary = "not the same on every rank";
  return check;
}

Check check_cuda(const Ranks& ranks) {
  const Facts& first = ranks.front();
  const auto runtime = version_of("CUDA runtime");
  const auto driver = version_of("CUDA driver");
  if (tell_apart(ranks, runtime).empty()) return {"CUDA", "no runtime answered", {}, true};
  const std::string module = first.version_of("kernel driver");
  Check check{"CUDA", fmt::format("runtime {}, {}{}", runtime(first),
                                  release_of(driver(first)).first == 0 ? "no driver"
                                                                       : "a driver for CUDA " + driver(first),
                                  module.empty() ? "" : " (" + module + ")")};
  check.skipped = release_of(driver(first)).first == 0;
  require_alike(check, ranks, "CUDA runtime",
                {warning, "the ranks loaded different CUDA runtimes",
                 "Install one toolkit everywhere, and pass LD_LIBRARY_PATH on to every host."});
  require_alike(check, ranks, differs(ranks, driver) ? "CUDA driver" : "kernel driver",
                {warning, "the drivers differ, and NCCL chooses features by the driver's version",
                 "Install one driver on all hosts."});
  const auto lags = [&](bool by_major) {
    return [&, by_major](const Facts& facts) {
      const auto has = release_of(driver(facts));
      const auto needs = release_of(runtime(facts));
      return has.first == 0 || has >= needs || (has.first < needs.first) != by_major
                 ? ""
                 : fmt::format("a driver for CUDA {}, runtime {}", driver(facts), runtime(facts));
    };
  };
  note_any(check, ranks,
           {problem, "the driver is too old for this CUDA runtime",
            "Update the driver, install NVIDIA's cuda-compat package, or build dtest with an older toolkit."},
           lags(true));
  note_any(check, ranks,
           {note, "the driver is older than the runtime, so it cannot compile this toolkit's PTX",
            "If kernels fail to load, update the driver or build for this GPU's own architecture."},
           lags(false));
  return check;
}

Check check_nccl(const Ranks& ranks) {
  const auto version = version_of("NCCL");
  const auto loaded = [&](const Facts& facts) {
    return version(facts).empty() ? "" : fmt::format("{} from {}", version(facts), facts.nccl_path);
  };
  const char* mend =
      "Put one libnccl.so.2, of 2.18 or newer, first in LD_LIBRARY_PATH on every host; "
      "dtest launch --nccl-lib DIR does so.";
  Check check{"NCCL", loaded(ranks.front())};
  note_any(check, ranks, {problem, "NCCL cannot be used", mend}, &Facts::nccl_error);
  if (differs(ranks, version))
    note_any(check, ranks, {problem, "the ranks loaded different versions of NCCL", mend}, loaded);
  if (check.summary.empty()) check.summary = "rank 0 has none";
  check.skipped = check.diagnostics.empty() && version(ranks.front()).empty();
  return check;
}

Check check_plugins(const Ranks& ranks) {
  // A profiler only watches, so ranks need not agree on one.
  const auto list = [](const Facts& facts, bool with_paths) {
    std::vector<std::string> parts;
    for (const Plugin& plugin : facts.plugins) {
      if (!plugin.error.empty() || (!with_paths && plugin.kind == "profiler")) continue;
      parts.push_back(
          fmt::format("{} {} (build {})", plugin.kind, with_paths ? plugin.path : "", plugin.digest));
    }
    return !facts.stalled.empty() ? "" : parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, ", "));
  };
  Check check{"plugins", list(ranks.front(), true)};
  if (differs(ranks, [&](const Facts& facts) { return list(facts, false); })) {
    note_any(check, ranks,
             {problem, "NCCL's plugins differ between ranks, which can hang a job",
              "Install the same build on every host, or turn it off on all: NCCL_NET_PLUGIN=none, "
              "NCCL_TUNER_PLUGIN=none."},
             [&](const Facts& facts) { return list(facts, true); });
  }
  const auto errors = [](bool named) {
    return [named](const Facts& facts) {
      std::vector<std::string> texts;
      for (const Plugin& plugin : facts.plugins) {
        if (!plugin.error.empty() && plugin.is_named == named)
          texts.push_back(plugin.kind + ": " + plugin.error);
      }
      return fmt::format("{}", fmt::join(texts, "; "));
    };
  };
  const char* mend =
      "Put it and the libraries that it needs in LD_LIBRARY_PATH on every host, or correct its name.";
  note_any(check, ranks,
           {problem, "a plugin that a setting names does not load, and NCCL would go on without it", mend},
           errors(true));
  note_any(check, ranks, {warning, "a plugin does not load, and NCCL would go on without it", mend},
           errors(false));
  return check;
}

}  // namespace dtest::preflight

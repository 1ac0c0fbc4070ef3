#include "runner/known_defects.hpp"

#include <algorithm>
#include <array>

#include "oracle/oracle.hpp"

namespace dtest {
namespace {

/// With one rank, NCCL runs a kernel only for these.
bool is_nccl_one_rank_scaling(const Circumstances& c) {
  return c.library.name == "NCCL" && c.ranks == 1 &&
         (c.call.op == Op::premulsum || (c.call.op == Op::avg && format_of(c.call.dtype).is_float));
}

struct WrongOutput {
  const char* description;
  bool (*applies)(const Circumstances&);
  /// Whether the defect gives exactly these bits at this index.
  bool (*gives)(const oracle::Job&, u64 index, u64 bits);
};

const auto wrong_outputs = std::to_array<WrongOutput>({
    {"NCCL 2.19 to 2.29.3 leave the tail of a one-rank avg or premulsum unwritten "
     "(https://github.com/NVIDIA/nccl/issues/1950)",
     [](const Circumstances& c) {
       return is_nccl_one_rank_scaling(c) && c.library.version >= 21900 && c.library.version < 22907;
     },
     [](const oracle::Job& job, u64 index, u64 bits) {
       // The kernel's blocks each take a share that is rounded down, then up to whole 16-byte packs.
       const u64 blocks = std::min<u64>(32, (job.bytes() + 16383) / 16384);
       const u64 pack = 16 / job.recipe.format.bytes;
       const u64 covered = blocks * ((job.count / blocks + pack - 1) / pack * pack);
       return index >= covered && bits == oracle::output_before(job, index);
     }},
    {"Open MPI up to 4.1.4 compares MPI_UNSIGNED_LONG as signed in min and max "
     "(https://github.com/open-mpi/ompi/issues/10648)",
     [](const Circumstances& c) {
       return c.library.name == "Open MPI" && c.library.version >= 40007 && c.library.version <= 40104 &&
              c.mode.ends_with("ctypes") && c.call.dtype == Dtype::uint64 &&
              (c.call.op == Op::min || c.call.op == Op::max);
     },
     [](const oracle::Job& job, u64 index, u64 bits) {
       const oracle::Origin origin = origin_of(job, index);
       index = origin.index;
       auto best = static_cast<std::int64_t>(oracle::input_at(job.recipe, 0, index));
       for (u32 rank = 1; rank < job.recipe.ranks; ++rank) {
         const auto next = static_cast<std::int64_t>(oracle::input_at(job.recipe, rank, index));
         best = job.recipe.op == Op::min ? std::min(best, next) : std::max(best, next);
       }
       return origin.written && bits == static_cast<u64>(best);
     }},
    {"Open MPI 4.1 saturates sums of 8- and 16-bit integers where it uses vector instructions, and wraps "
     "them elsewhere; "
     "--mca op ^avx avoids it (https://github.com/open-mpi/ompi/issues/8045)",
     [](const Circumstances& c) {
       const Format format = format_of(c.call.dtype);
       return c.library.name == "Open MPI" && c.library.version >= 40100 && c.library.version < 40200 &&
              reduces(c.call.collective) && c.call.op == Op::sum && !format.is_float && format.bytes <= 2;
     },
     [](const oracle::Job& job, u64 index, u64 bits) {
       const Format& format = job.recipe.format;
       const oracle::Origin origin = origin_of(job, index);
       std::int64_t sum = 0;
       for (u32 rank = 0; rank < job.recipe.ranks; ++rank)
         sum += static_cast<std::int64_t>(extend(format, oracle::input_at(job.recipe, rank, origin.index)));
       const auto largest = static_cast<std::int64_t>(format.largest);
       const std::int64_t clamped = std::clamp(sum, format.is_signed ? -largest - 1 : 0, largest);
       return origin.written && bits == (static_cast<u64>(clamped) & format.mask());
     }},
});

struct Crash {
  const char* description;
  bool (*applies)(const Circumstances&);
};

const auto crashes = std::to_array<Crash>({
    {"Gloo divides by zero in an all-gather of no elements (https://github.com/pytorch/pytorch/issues/85234)",
     [](const Circumstances& c) {
       return c.library.name == "Gloo" && c.call.collective == Collective::all_gather && c.call.count == 0 &&
              c.ranks > 1;
     }},
});

}  // namespace

std::string known_wrong_output(const Circumstances& circumstances, const oracle::Scene& scene) {
  for (const WrongOutput& defect : wrong_outputs) {
    const auto explained = [&](u64 index, u64 bits) { return defect.gives(scene.job, index, bits); };
    if (defect.applies(circumstances) && oracle::each_wrong(scene, oracle::output, explained))
      return defect.description;
  }
  return "";
}

std::string known_crash(const Circumstances& circumstances) {
  const auto found =
      std::ranges::find_if(crashes, [&](const Crash& crash) { return crash.applies(circumstances); });
  return found == crashes.end() ? "" : found->description;
}

std::string known_leak(const Library& library, std::string_view resource, int ranks) {
  if (library.name != "NCCL" || library.version / 100 != 223 || resource != "open files" || ranks == 1)
    return "";
  return "NCCL 2.23 leaks a file descriptor for each buffer that it imports from a peer "
         "(https://github.com/NVIDIA/nccl/blob/v2.23.4-1/src/proxy.cc#L1691-L1698)";
}

std::string known_error(const Circumstances& circumstances, int code) {
  constexpr int nccl_invalid_argument = 4;
  // Host code there tests __CUDA_ARCH__, which host code never has, so the float8 kernels are left out.
  // No release has mended this yet.
  if (is_nccl_one_rank_scaling(circumstances) && format_of(circumstances.call.dtype).is_float &&
      size_of(circumstances.call.dtype) == 1 && code == nccl_invalid_argument) {
    return "NCCL refuses a one-rank avg or premulsum of float8 "
           "(https://github.com/NVIDIA/nccl/blob/v2.28.9-1/src/device/onerank.cu)";
  }
  return "";
}

}  // namespace dtest

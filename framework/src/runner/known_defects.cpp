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
       const u64 before =
           job.in_place() ? oracle::input_at(job.recipe, 0, index) : oracle::poison_at(job.recipe, index);
       return index >= covered && bits == before;
     }},
    {"Open MPI up to 4.1.4 compares MPI_UNSIGNED_LONG as signed in min and max "
     "(https://github.com/open-mpi/ompi/issues/10648)",
     [](const Circumstances& c) {
       return c.library.name == "Open MPI" && c.library.version >= 40007 && c.library.version <= 40104 &&
              c.mode.ends_with("ctypes") && c.call.dtype == Dtype::uint64 &&
              (c.call.op == Op::min || c.call.op == Op::max);
     },
     [](const oracle::Job& job, u64 index, u64 bits) {
       auto best = static_cast<std::int64_t>(oracle::input_at(job.recipe, 0, index));
       for (u32 rank = 1; rank < job.recipe.ranks; ++rank) {
         const auto next = static_cast<std::int64_t>(oracle::input_at(job.recipe, rank, index));
         best = job.recipe.op == Op::min ? std::min(best, next) : std::max(best, next);
       }
       return bits == static_cast<u64>(best);
     }},
});

}  // namespace

std::string known_wrong_output(const Circumstances& circumstances, const oracle::Job& job,
                               const oracle::Summary& summary, const oracle::Download& download) {
  for (const WrongOutput& defect : wrong_outputs) {
    const auto explained = [&](u64 index, u64 bits) { return defect.gives(job, index, bits); };
    if (defect.applies(circumstances) &&
        oracle::each_wrong(job, summary, oracle::output, download, explained)) {
      return defect.description;
    }
  }
  return "";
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

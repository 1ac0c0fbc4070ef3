#include <algorithm>

#include "backend/registry.hpp"
#include "core/format.hpp"

namespace dtest {
namespace {

bool is_signed_extreme(const Circumstances& c, const WrongElement& element) {
  const Format format = format_of(c.call.dtype);
  u64 best = element.input(0) ^ format.sign_bit();
  for (int rank = 1; rank < c.ranks; ++rank) {
    const u64 next = element.input(rank) ^ format.sign_bit();
    best = c.call.op == Op::min ? std::min(best, next) : std::max(best, next);
  }
  return element.is_written && element.bits == (best ^ format.sign_bit());
}

bool is_saturated_sum(const Circumstances& c, const WrongElement& element) {
  const Format format = format_of(c.call.dtype);
  std::int64_t sum = 0;
  for (int rank = 0; rank < c.ranks; ++rank)
    sum += static_cast<std::int64_t>(extend(format, element.input(rank)));
  const auto largest = static_cast<std::int64_t>(format.largest);
  const std::int64_t clamped = std::clamp(sum, format.is_signed ? -largest - 1 : 0, largest);
  return element.is_written && element.bits == (static_cast<u64>(clamped) & format.mask());
}

}  // namespace

std::vector<KnownDefect> mpi_defects(const Library& library) {
  const int open_mpi = library.name == "Open MPI" ? library.version : 0;
  return {
      {.description = "Open MPI up to 4.1.4 compares MPI_UNSIGNED_LONG as signed in min and max "
                      "(https://github.com/open-mpi/ompi/issues/10648)",
       .applies =
           [open_mpi](const Circumstances& c) {
             return open_mpi >= 40007 && open_mpi <= 40104 && c.mode.ends_with("ctypes") &&
                    c.call.dtype == Dtype::uint64 && (c.call.op == Op::min || c.call.op == Op::max);
           },
       .gives = is_signed_extreme},
      {.description =
           "Open MPI 4.1 and 5.0 saturate sums of 8- and 16-bit integers where they use vector instructions, "
           "and wrap them elsewhere; --mca op ^avx avoids it "
           "(https://github.com/open-mpi/ompi/issues/8045)",
       .applies =
           [open_mpi](const Circumstances& c) {
             const Format format = format_of(c.call.dtype);
             return (open_mpi / 100 == 401 || open_mpi / 100 == 500) && reduces(c.call.collective) &&
                    c.call.op == Op::sum && !format.is_float && format.bytes <= 2;
           },
       .gives = is_saturated_sum},
      {.description = "MPICH 4.0 compares unsigned integers as signed in min and max "
                      "(https://github.com/pmodels/mpich/issues/6083)",
       .applies =
           [mpich = library.name == "MPICH" ? library.version : 0](const Circumstances& c) {
             return mpich / 100 == 400 && !format_of(c.call.dtype).is_signed &&
                    (c.call.op == Op::min || c.call.op == Op::max);
           },
       .gives = is_signed_extreme}};
}

}  // namespace dtest

#include <dtest/world.hpp>

#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "core/format.hpp"
#include "runner/case_context.hpp"

namespace dtest {
namespace {

bool fits(Dtype dtype, double scalar) {
  const Format format = format_of(dtype);
  const double limit = std::ldexp(1, static_cast<int>(format.digits()));
  return format.is_float ||
         (scalar == std::floor(scalar) && scalar < limit && scalar >= (format.is_signed ? -limit : 0));
}

void check_arguments(const View& input, const View& output, Op op, Place place) {
  const auto refuse = [&](const std::string& why) {
    throw Error(fmt::format("all_reduce at {}: {}", describe(place), why));
  };
  if (input.dtype != output.dtype || input.count != output.count) {
    refuse(fmt::format("the input is {} of {}, and the output {} of {}", input.count, name(input.dtype),
                       output.count, name(output.dtype)));
  }
  const auto from = reinterpret_cast<std::uintptr_t>(input.data);
  const auto to = reinterpret_cast<std::uintptr_t>(output.data);
  if (input.count > 0 && (from == 0 || to == 0)) refuse("a buffer is null");
  if (from != to && from < to + output.bytes() && to < from + input.bytes())
    refuse("the buffers overlap in part");
  if (op == Op::premulsum && !fits(input.dtype, input.scalar)) {
    refuse(fmt::format("the scalar {} is no {}", input.scalar, name(input.dtype)));
  }
}

}  // namespace

int World::rank() const { return context_.rank; }
int World::size() const { return static_cast<int>(context_.group.size()); }
MPI_Comm World::mpi() const { return context_.user_comm(); }
std::string_view World::backend() const { return context_.services.backend_name; }
Platform& World::platform() const { return context_.services.runtime; }

void World::barrier(Place place) { context_.gate({"barrier()", std::nullopt, place}); }

void World::all_reduce(View input, View output, Op op, Place place) {
  check_arguments(input, output, op, place);
  context_.all_reduce(input, output, op, place);
}

void World::skip(const std::string& reason) { context_.skip(reason); }

Memory World::allocate_elements(std::size_t count, std::size_t size) const {
  if (count > std::numeric_limits<std::size_t>::max() / size)
    throw Error(fmt::format("{} elements are too many", count));
  return platform().allocate(count * size);
}

}  // namespace dtest

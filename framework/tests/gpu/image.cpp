#include "image.hpp"

#include "oracle/oracle.hpp"

namespace dtest::gpu {
namespace {

constexpr std::size_t alignment = 256;
constexpr std::size_t border = alignment + oracle::guard_bytes;

u64 accepted_bits(const Format& format, const oracle::Expectation& expected) {
  using Match = oracle::Expectation::Match;
  switch (expected.match) {
    case Match::within: return encode_float(format, expected.center);
    case Match::any_nan: return format.nan();
    case Match::any_zero: return format.sign_bit();
    default: return expected.bits;
  }
}

}  // namespace

Image::Image(const oracle::Recipe& recipe, u32 rank, u64 count, Layout layout, Collective collective)
    : job_{recipe, rank, count, {}, {}, collective} {
  const u64 blocks = input_has_blocks(collective) || output_has_blocks(collective) ? recipe.ranks : 1;
  const auto start = [&](std::size_t offset) { return border + offset * recipe.format.bytes; };
  const auto end = [&](std::size_t first) {
    return (first + count * blocks * recipe.format.bytes + border + alignment - 1) / alignment * alignment;
  };
  input_ = start(layout.send_offset);
  output_ = layout.in_place ? input_ : end(input_) + start(layout.recv_offset);
  bytes_ = end(output_);
}

oracle::Job Image::job_at(void* block) const {
  oracle::Job job = job_;
  job.input.data = static_cast<std::byte*>(block) + input_;
  job.output.data = static_cast<std::byte*>(block) + output_;
  return job;
}

void write_right_output(const oracle::Job& job) {
  const Format& format = job.recipe.format;
  for (u64 i = 0; i < job.output_count(); ++i) {
    store(format, job.output.data, i, accepted_bits(format, oracle::expected_output(job, i)));
  }
}

}  // namespace dtest::gpu

// The exact rules run a block at a time in vector registers. The others take the kernels' path, as does
// any block that turns out wrong.
#include "oracle/host.hpp"

#include <algorithm>
#include <array>

#include "oracle/walk.hpp"

namespace dtest::oracle {
namespace {

/// Fits the first-level cache, and divides 2^32, so that the high half of the index is fixed in a block.
constexpr u32 block = 1024;

enum class Part { input, result, poison };

template <class Rule>
concept Exact = requires { &Rule::result; };

template <class Element, class Word>
void pack(const Word* __restrict words, u32 count, std::byte* __restrict out) {
  auto* elements = reinterpret_cast<Element*>(out);
  for (u32 i = 0; i < count; ++i) elements[i] = static_cast<Element>(words[i]);
}

/// Writes the elements that `make(site)` gives. The recipe is a copy, so that no store can change it.
template <class Word, class Make>
void generate(const Recipe& recipe, u64 first, u32 count, std::byte* out, Make make) {
  std::array<Word, block> wide;
  const u32 bytes = recipe.format.bytes;
  Word* __restrict words = bytes == sizeof(Word) ? reinterpret_cast<Word*>(out) : wide.data();
  const auto high = static_cast<u32>(first >> 32);
  const auto low = static_cast<u32>(first);
  for (u32 i = 0; i < count; ++i) words[i] = make(Site{recipe, high, low + i});
  if (bytes == 1) pack<std::uint8_t>(words, count, out);
  if (bytes == 2) pack<std::uint16_t>(words, count, out);
}

/// Returns false, having written nothing, if the rule has no vector form of this part.
DTEST_VECTORIZED bool generate_block(const Job& job, Part part, u64 first, u32 count, std::byte* out) {
  const Recipe recipe = job.recipe;
  const u32 rank = job.rank;
  return visit_rule(recipe, [&]<class Rule>(Rule) {
    using Word = typename Rule::Word;
    if constexpr (Exact<Rule>) {
      if (part == Part::input) {
        generate<Word>(recipe, first, count, out, [&](Site site) { return Rule::input(recipe, site, rank); });
      } else if (part == Part::result) {
        generate<Word>(recipe, first, count, out, [&](Site site) { return Rule::result(recipe, site); });
      } else {
        generate<Word>(recipe, first, count, out, [&](Site site) { return Rule::poison(recipe, site); });
      }
    }
    return Exact<Rule>;
  });
}

bool block_holds(const Job& job, Part part, u64 first, u32 count, const std::byte* data) {
  alignas(64) std::array<std::byte, block * sizeof(u64)> expected;
  const u64 bytes = job.recipe.format.bytes;
  return generate_block(job, part, first, count, expected.data()) &&
         memcmp(expected.data(), data + first * bytes, count * bytes) == 0;
}

u32 block_size(const Job& job, u64 first) {
  return static_cast<u32>(std::min<u64>(block, job.count - first));
}

}  // namespace

void fill_on_host(const Job& job) {
  fill_guards(job, 0, 1);
  for (u64 first = 0; first < job.count; first += block) {
    const u32 count = block_size(job, first);
    const u64 offset = first * job.recipe.format.bytes;
    if (!generate_block(job, Part::input, first, count, job.input.data + offset)) {
      fill_elements(job, {first, 1, first + count});
    } else if (!job.in_place()) {
      generate_block(job, Part::poison, first, count, job.output.data + offset);
    }
  }
}

Summary verify_on_host(const Job& job) {
  Summary summary;
  verify_guards(job, 0, 1, summary);
  for (u64 first = 0; first < job.count; first += block) {
    const u32 count = block_size(job, first);
    const bool right = block_holds(job, Part::result, first, count, job.output.data) &&
                       (job.in_place() || block_holds(job, Part::input, first, count, job.input.data));
    if (!right) verify_elements(job, {first, 1, first + count}, summary);
  }
  return summary;
}

}  // namespace dtest::oracle

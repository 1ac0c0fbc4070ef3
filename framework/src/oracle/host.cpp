// The exact pattern is made a block at a time in vector registers. The other patterns take the kernels'
// path, as does any block that turns out wrong.
#include "oracle/host.hpp"

#include <algorithm>
#include <array>

#include "oracle/walk.hpp"

namespace dtest::oracle {
namespace {

/// Fits the first-level cache, and divides 2^32, so that the high half of the index is fixed in a block.
constexpr u32 block = 1024;

enum class Part { input, result, poison };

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

/// For an average, `result` and `poison` are those of its sum.
DTEST_VECTORIZED void generate_block(const Job& job, Part part, u64 first, u32 count, std::byte* out) {
  const Recipe recipe = job.recipe;
  const u32 rank = job.rank;
  auto with = [&]<class Rule>(Rule) {
    using Word = decltype(Rule::result(recipe, Site{recipe, 0}));
    if (part == Part::input) {
      generate<Word>(recipe, first, count, out, [&](Site site) { return Rule::input(recipe, site, rank); });
    } else if (part == Part::result) {
      generate<Word>(recipe, first, count, out, [&](Site site) { return Rule::result(recipe, site); });
    } else {
      generate<Word>(recipe, first, count, out, [&](Site site) { return Rule::poison(recipe, site); });
    }
  };
  if (recipe.rule == Rule::product) return visit_family<ProductRule>(recipe.format, with);
  if (recipe.rule == Rule::extreme) return visit_family<ExtremeRule>(recipe.format, with);
  visit_family<SumRule>(recipe.format, with);
}

using Block = std::array<u64, block>;

std::byte* bytes_of(Block& elements) { return reinterpret_cast<std::byte*>(elements.data()); }

bool block_holds(const Job& job, Part part, u64 first, u32 count, const std::byte* data) {
  Block expected;
  const u64 bytes = job.recipe.format.bytes;
  generate_block(job, part, first, count, bytes_of(expected));
  return memcmp(expected.data(), data + first * bytes, count * bytes) == 0;
}

[[gnu::flatten]] void poison_averages(const Job& job, u64 first, u32 count) {
  const Recipe recipe = job.recipe;
  const Format& format = recipe.format;
  Block sums;
  if (!format.is_float) generate_block(job, Part::result, first, count, bytes_of(sums));
  for (u32 i = 0; i < count; ++i) {
    store(
        format, job.output.data, first + i,
        format.is_float
            ? format.nan()
            : poison_for(format, AverageRule<u64, false>::of_sum(recipe, load(format, sums.data(), i)).bits));
  }
}

[[gnu::flatten]] bool averages_hold(const Job& job, u64 first, u32 count, u64& digest) {
  const Recipe recipe = job.recipe;
  const Format& format = recipe.format;
  Block sums;
  generate_block(job, Part::result, first, count, bytes_of(sums));
  bool right = true;
  for (u32 i = 0; i < count; ++i) {
    const u64 sum = load(format, sums.data(), i);
    const u64 actual = load(format, job.output.data, first + i);
    if (format.is_float) {
      right &= AverageRule<u64, true>::of_sum(recipe, sum).accepts(format, actual);
      digest += digest_term(first + i, actual);
    } else {
      right &= AverageRule<u64, false>::of_sum(recipe, sum).accepts(format, actual);
    }
  }
  return right;
}

// Copies of the job, so that no store can change it.
[[gnu::flatten]] void fill_one_by_one(Job job) { fill_elements(job, {0, 1, job.count}); }
[[gnu::flatten]] void verify_one_by_one(Job job, Stride stride, Summary& summary) {
  verify_elements(job, stride, summary);
}

bool has_blocks(const Recipe& recipe) { return recipe.rule != Rule::random && recipe.rule != Rule::special; }

u32 block_size(const Job& job, u64 first) {
  return static_cast<u32>(std::min<u64>(block, job.count - first));
}

}  // namespace

void fill_on_host(const Job& job) {
  fill_guards(job, 0, 1);
  if (!has_blocks(job.recipe)) return fill_one_by_one(job);
  for (u64 first = 0; first < job.count; first += block) {
    const u32 count = block_size(job, first);
    const u64 offset = first * job.recipe.format.bytes;
    generate_block(job, Part::input, first, count, job.input.data + offset);
    if (job.in_place()) continue;
    if (job.recipe.rule == Rule::average) {
      poison_averages(job, first, count);
    } else {
      generate_block(job, Part::poison, first, count, job.output.data + offset);
    }
  }
}

Summary verify_on_host(const Job& job) {
  Summary summary;
  verify_guards(job, 0, 1, summary);
  for (u64 first = 0; first < job.count; first += block) {
    const u32 count = block_size(job, first);
    u64 digest = 0;
    const bool right =
        has_blocks(job.recipe) &&
        (job.recipe.rule == Rule::average ? averages_hold(job, first, count, digest)
                                          : block_holds(job, Part::result, first, count, job.output.data)) &&
        (job.in_place() || block_holds(job, Part::input, first, count, job.input.data));
    if (right) {
      summary.digest += digest;
    } else {
      verify_one_by_one(job, {first, 1, first + count}, summary);
    }
  }
  return summary;
}

}  // namespace dtest::oracle

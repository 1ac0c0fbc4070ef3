// The exact pattern and moved data are made a piece at a time in vector registers. The other patterns take
// the kernels' path, as does any piece that turns out wrong.
#include "oracle/host.hpp"

#include <algorithm>
#include <array>

#include "oracle/walk.hpp"

namespace dtest::oracle {
namespace {

/// Fits the first-level cache, and divides 2^32, so that the high half of the index is fixed in a piece.
constexpr u32 piece_size = 1024;

enum class Part { input, result, poison, filler };

/// Elements of a buffer that come from consecutive sites.
struct Piece {
  Part part;
  u32 rank;
  u64 site;
  u32 count;
};

template <class Element, class Word>
void pack(const Word* __restrict words, u32 count, std::byte* __restrict out) {
  auto* elements = reinterpret_cast<Element*>(out);
  for (u32 i = 0; i < count; ++i) elements[i] = static_cast<Element>(words[i]);
}

/// Writes the elements that `make(site)` gives. The recipe is a copy, so that no store can change it.
template <class Word, class Make>
void generate(const Recipe& recipe, u64 first, u32 count, std::byte* out, Make make) {
  std::array<Word, piece_size> wide;
  const u32 bytes = recipe.format.bytes;
  Word* __restrict words = bytes == sizeof(Word) ? reinterpret_cast<Word*>(out) : wide.data();
  const auto high = static_cast<u32>(first >> 32);
  const auto low = static_cast<u32>(first);
  for (u32 i = 0; i < count; ++i) words[i] = make(Site{recipe, high, low + i});
  if (bytes == 1) pack<std::uint8_t>(words, count, out);
  if (bytes == 2) pack<std::uint16_t>(words, count, out);
}

/// For an average, `result` and `poison` are those of its sum.
DTEST_VECTORIZED void generate_piece(const Job& job, Piece piece, std::byte* out) {
  const Recipe recipe = job.recipe;
  const u32 rank = piece.rank;
  auto with = [&]<class Rule>(Rule) {
    using Word = decltype(Rule::input(recipe, Site{recipe, 0}, 0));
    const auto make = [&](auto element) { generate<Word>(recipe, piece.site, piece.count, out, element); };
    if (piece.part == Part::input) return make([&](Site site) { return Rule::input(recipe, site, rank); });
    if constexpr (Moves<Rule>) {
      if (piece.part == Part::filler)
        return make([&](Site site) { return filler<Word>(recipe, site, rank); });
      make([&](Site site) { return poison_for(recipe.format, Rule::input(recipe, site, rank)); });
    } else {
      if (piece.part == Part::result) return make([&](Site site) { return Rule::result(recipe, site); });
      make([&](Site site) { return Rule::poison(recipe, site); });
    }
  };
  if (recipe.rule == Rule::move || piece.part == Part::filler)
    return visit_family<MoveRule>(recipe.format, with);
  if (recipe.rule == Rule::product) return visit_family<ProductRule>(recipe.format, with);
  if (recipe.rule == Rule::extreme) return visit_family<ExtremeRule>(recipe.format, with);
  visit_family<SumRule>(recipe.format, with);
}

using Scratch = std::array<u64, piece_size>;

std::byte* bytes_of(Scratch& elements) { return reinterpret_cast<std::byte*>(elements.data()); }

bool holds(const Job& job, Piece piece, const std::byte* data) {
  Scratch expected;
  generate_piece(job, piece, bytes_of(expected));
  return memcmp(expected.data(), data, std::size_t{piece.count} * job.recipe.format.bytes) == 0;
}

[[gnu::flatten]] void poison_averages(const Job& job, Piece piece, std::byte* out) {
  const Recipe recipe = job.recipe;
  const Format& format = recipe.format;
  Scratch sums;
  if (!format.is_float) generate_piece(job, piece, bytes_of(sums));
  for (u32 i = 0; i < piece.count; ++i) {
    store(
        format, out, i,
        format.is_float
            ? format.nan()
            : poison_for(format, AverageRule<u64, false>::of_sum(recipe, load(format, sums.data(), i)).bits));
  }
}

[[gnu::flatten]] bool averages_hold(const Job& job, Piece piece, const std::byte* data, u64& digest) {
  const Recipe recipe = job.recipe;
  const Format& format = recipe.format;
  Scratch sums;
  generate_piece(job, piece, bytes_of(sums));
  bool right = true;
  for (u32 i = 0; i < piece.count; ++i) {
    const u64 sum = load(format, sums.data(), i);
    const u64 actual = load(format, data, i);
    if (format.is_float) {
      right &= AverageRule<u64, true>::of_sum(recipe, sum).accepts(format, actual);
      digest += digest_term(piece.site + i, actual);
    } else {
      right &= AverageRule<u64, false>::of_sum(recipe, sum).accepts(format, actual);
    }
  }
  return right;
}

// Copies of the job, so that no store can change it.
[[gnu::flatten]] void fill_one_by_one(Job job) { fill_elements(job, {0, 1, job.elements()}); }
[[gnu::flatten]] void verify_one_by_one(Job job, Region region, Stride stride, Summary& summary) {
  region == output ? verify_output(job, stride, summary) : verify_input(job, stride, summary);
}

bool has_pieces(const Recipe& recipe) { return recipe.rule != Rule::random && recipe.rule != Rule::special; }

/// Calls `visit(index, piece, data)` for the pieces of what the input or the output has to hold.
template <class Visit>
void each_piece(const Job& job, Region region, Visit visit) {
  const u64 end = region == input ? job.input_count() : job.output_count();
  for (u64 index = 0; index < end;) {
    Piece piece{Part::input, job.rank, index, 0};
    u64 run = end - index;
    if (region == output) {
      const Origin origin = origin_of(job, index);
      const Part part = job.recipe.rule == Rule::move ? Part::input : Part::result;
      piece = origin.written ? Piece{part, origin.rank, origin.index, 0}
                             : Piece{Part::filler, job.rank, index, 0};
      run = origin.run;
    }
    piece.count = static_cast<u32>(std::min(run, piece_size - piece.site % piece_size));
    visit(index, piece, start_of(job, region) + index * job.recipe.format.bytes);
    index += piece.count;
  }
}

bool is_average(const Job& job, Piece piece) {
  return job.recipe.rule == Rule::average && piece.part == Part::result;
}

}  // namespace

void fill_on_host(const Job& job) {
  fill_guards(job, 0, 1);
  if (!has_pieces(job.recipe)) return fill_one_by_one(job);
  each_piece(job, input, [&](u64, Piece piece, std::byte* data) { generate_piece(job, piece, data); });
  each_piece(job, output, [&](u64 index, Piece piece, std::byte* data) {
    if (job.lies_on_input(index)) return;
    if (is_average(job, piece)) return poison_averages(job, piece, data);
    if (piece.part != Part::filler) piece.part = Part::poison;
    generate_piece(job, piece, data);
  });
}

Summary verify_on_host(const Job& job) {
  Summary summary;
  verify_guards(job, 0, 1, summary);
  for (const Region region : {output, input}) {
    if (region == input && !job.keeps_input()) break;
    each_piece(job, region, [&](u64 index, Piece piece, const std::byte* data) {
      u64 digest = 0;
      const bool right =
          (has_pieces(job.recipe) || piece.part == Part::filler) &&
          (is_average(job, piece) ? averages_hold(job, piece, data, digest) : holds(job, piece, data));
      if (!right) return verify_one_by_one(job, region, {index, 1, index + piece.count}, summary);
      if (has_digest(job)) summary.digest += digest;
    });
  }
  return summary;
}

}  // namespace dtest::oracle

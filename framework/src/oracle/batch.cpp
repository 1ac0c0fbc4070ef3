// The batches of the random, special and sentinels patterns.
#include "oracle/batch.hpp"

#include <algorithm>

namespace dtest::oracle {

template <class Word>
void Batch<Word>::make_random(const Order& order) {
  visit_families([&]<Family F>(Tag<F>) {
    using Random = RandomRule<Word, is_float(F)>;
    if (order.results)
      Random::compares(recipe_) ? this->template compare_random<F>(order)
                                : this->template fold_random<F>(order);
    if (!order.inputs) return;
    each_site<F>(order, [this, rank = order.rank, identity = Random::identity(recipe_)](
                            const Recipe& recipe, Site site, std::size_t i) {
      input[i] = Random::input(recipe, site, rank, identity);
    });
  });
}

// The next two are RandomRule::expect, with the loop over the contributors outermost.

template <class Word>
template <Family F>
void Batch<Word>::compare_random(const Order& order) {
  using Random = RandomRule<Word, is_float(F)>;
  std::fill_n(result.begin(), in_whole_chunks(order.count), Random::identity(recipe_));
  for (u32 position = 0; position < recipe_.contributors; ++position) {
    each_site<F>(order, [this, position](const Recipe& recipe, Site site, std::size_t i) {
      Recipe known = recipe;
      known.op = Op::max;  // Min has the same contributions, and `better` goes by `descending`.
      result[i] = Random::better(known, result[i], Random::contribution(known, site, position));
    });
  }
}

template <class Word>
template <Family F>
void Batch<Word>::fold_random(const Order& order) {
  using Random = RandomRule<Word, is_float(F)>;
  using Total = typename Random::Total;
  Lanes<typename Random::Number> factors, values;
  const u32 count = in_whole_chunks(order.count);
  const bool only_adds = recipe_.op == Op::sum || recipe_.op == Op::avg;
  if (recipe_.op == Op::prod) std::fill_n(factors.begin(), count, 1);
  std::fill_n(values.begin(), count, Total::start(recipe_).value);
  if (is_float(F)) std::fill_n(radius.begin(), count, 0);
  const auto total_at = [&](std::size_t i) { return Total{values[i], is_float(F) ? radius[i] : 0}; };
  const auto take = [&](std::size_t i, bool multiplies, auto term) {
    const Total total = total_at(i).with(multiplies, term);
    values[i] = total.value;
    if (is_float(F)) radius[i] = total.weight;
  };
  for (u32 position = 0; position < recipe_.contributors; ++position) {
    if (only_adds) {
      each_site<F>(order, [take, position](const Recipe& recipe, Site site, std::size_t i) {
        Recipe known = recipe;
        known.op = Op::sum;
        take(i, false, Random::term(known, site, position));
      });
      continue;
    }
    if (recipe_.op == Op::premulsum) {
      each_site<F>(order, [&factors, position](const Recipe& recipe, Site site, std::size_t i) {
        factors[i] = Random::scalar(recipe, site.rank_at(recipe, position));
      });
    }
    each_site<F>(order, [&factors, take, position](const Recipe& recipe, Site site, std::size_t i) {
      take(i, recipe.op == Op::prod, Random::term(recipe, site, position) * factors[i]);
    });
  }
  each_site<F>(order, [this, total_at](const Recipe& recipe, Site, std::size_t i) {
    this->template keep<F>(i, total_at(i).expectation(recipe));
  });
}

template <class Word>
void Batch<Word>::make_special(const Order& order) {
  visit_families([&]<Family F>(Tag<F>) {
    each_site<F>(order, [this, rank = order.rank](const Recipe& recipe, Site site, std::size_t i) {
      const SpecialRule::Pair pair = SpecialRule::choose(recipe, site);
      const Expectation expected = SpecialRule::expect(recipe, pair);
      input[i] = static_cast<Word>(SpecialRule::input(recipe, pair, site.position(recipe, rank)));
      result[i] = static_cast<Word>(expected.bits);
      match[i] = static_cast<u32>(expected.match);
    });
  });
}

template <class Word>
[[gnu::flatten]] void Batch<Word>::make_sentinels(const Order& order) {
  const Recipe recipe = recipe_;
  for (u32 i = 0; i < order.count; ++i)
    input[i] = static_cast<Word>(Sentinels::input(recipe, order.rank, order.site + i));
  for (u32 i = 0; i < order.count && order.results && recipe.rule != Rule::move; ++i) {
    const Expectation expected = Sentinels::expect(recipe, order.site + i);
    result[i] = static_cast<Word>(expected.bits);
    match[i] = static_cast<u32>(expected.match);
  }
}

template void Batch<u32>::make_sentinels(const Order&);
template void Batch<u64>::make_sentinels(const Order&);
template void Batch<u32>::make_random(const Order&);
template void Batch<u64>::make_random(const Order&);
template void Batch<u32>::make_special(const Order&);
template void Batch<u64>::make_special(const Order&);

}  // namespace dtest::oracle

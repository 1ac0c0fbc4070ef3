// The batches of the random and special patterns.
#include "oracle/batch.hpp"

#include <algorithm>

namespace dtest::oracle {

template <class Word>
void Batch<Word>::make_random(const Order& order) {
  visit_families([&]<Family F>(Tag<F>) {
    if (order.results) this->template fold_random<F>(order);
    if (!order.inputs) return;
    each_site<F>(order, [this, rank = order.rank, identity = RandomRule::identity(recipe_)](
                            const Recipe& recipe, Site site, std::size_t i) {
      input[i] = static_cast<Word>(RandomRule::input(recipe, site, rank, identity));
    });
  });
}

/// RandomRule::expect, with the loop over the contributors outermost.
template <class Word>
template <Family F>
void Batch<Word>::fold_random(const Order& order) {
  using Total = RandomRule::Total<is_float(F)>;
  Lanes<u64> terms;
  Lanes<typename Total::Number> factors, values;
  const u32 chunks = (order.count + chunk_size - 1) / chunk_size * chunk_size;
  const bool compares = recipe_.op == Op::min || recipe_.op == Op::max;
  if (!compares) {
    std::fill_n(factors.begin(), chunks, 1);
    std::fill_n(values.begin(), chunks, Total::start(recipe_).value);
    std::fill_n(radius.begin(), chunks, 0);
  }
  for (u32 position = 0; position < recipe_.contributors; ++position) {
    each_site<F>(order, [&terms, position](const Recipe& recipe, Site site, std::size_t i) {
      terms[i] = RandomRule::contribution(recipe, site, position);
    });
    if (compares) {
      if (position == 0) std::copy_n(terms.begin(), chunks, result.begin());
      each_site<Family::any>(order, [&](const Recipe& recipe, Site, std::size_t i) {
        result[i] = RandomRule::better(recipe, result[i], static_cast<Word>(terms[i]));
      });
      continue;
    }
    if (recipe_.op == Op::premulsum) {
      each_site<F>(order, [&factors, position](const Recipe& recipe, Site site, std::size_t i) {
        factors[i] = Total::scalar(recipe, site.rank_at(recipe, position));
      });
    }
    each_site<F>(order, [&](const Recipe& recipe, Site, std::size_t i) {
      const Total total = Total{values[i], radius[i]}.with(recipe, terms[i], factors[i]);
      values[i] = total.value;
      radius[i] = total.weight;
    });
  }
  if (compares) return;
  each_site<F>(order, [&](const Recipe& recipe, Site, std::size_t i) {
    keep<F>(i, Total{values[i], radius[i]}.expectation(recipe));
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

template void Batch<u32>::make_random(const Order&);
template void Batch<u64>::make_random(const Order&);
template void Batch<u32>::make_special(const Order&);
template void Batch<u64>::make_special(const Order&);

}  // namespace dtest::oracle

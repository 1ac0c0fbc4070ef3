// The axes that a test is swept over. `a * b` is every combination, and `a + b` the points of both.
#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <dtest/calls.hpp>
#include <dtest/needs.hpp>

namespace dtest {

/// A way of calling the backend, such as blocking or non-blocking. The runner acts on it.
enum class Mode : std::uint8_t {};

namespace detail {

/// An algorithm with a protocol, as indices into the Scope's lists, and the collectives that have them.
struct Choice {
  std::size_t algorithm = 0;
  std::size_t protocol = 0;
  std::vector<Collective> collectives;
  std::optional<bool> blocking = {};  ///< Set if only the modes of one kind have it.
};

}  // namespace detail

/// What a sweep may depend on. DTEST_SWEEP's expression sees it as `scope`.
struct Scope {
  Level level = Level::standard;
  int ranks = 1;                   ///< Without idle ones.
  std::vector<Dtype> dtypes;       ///< Those that the backend can reduce.
  std::vector<std::string> modes;  ///< By name, as are the next two.
  std::vector<std::string> algorithms{"auto"};
  std::vector<std::string> protocols{"auto"};
  std::vector<Dtype> moved_dtypes;  ///< Those that the backend can send.
  bool on_gpus = false;
  std::vector<detail::Choice> choices;                  ///< What `--algo all` stands for.
  std::vector<MemoryKind> memories{MemoryKind::plain};  ///< Those that the backend's collectives can use.
  int host_gpus = 0;                  ///< The fewest different GPUs that the job's ranks have on one host.
  std::vector<Extension> extensions;  ///< Those that the backend has.
};

namespace detail {

using Value = std::int64_t;

/// A value of an axis that goes by its name.
struct Named {
  std::string name;
  std::shared_ptr<const void> value;
};
using NamedValues = std::map<Value, Named>;

/// What stands for a value of a test's own axis: its number, or else a hash of its name.
Value own_value(std::string_view text);

struct Axis {
  std::string name;
  std::function<std::vector<Value>(const Scope&)> values;
  bool spread = false;
  bool usually_zero = false;  ///< An id then leaves out the value 0.
  /// If set, it turns this axis's value into the case's, given the values of all axes. A ladder in bytes uses
  /// it for its counts, so that it keeps its sizes when an option replaces the type or the group size.
  std::function<Value(Value own, const Value* point)> convert = {};
  bool is_own = false;  ///< Made by `axis`, so its values are plain numbers whatever its name.
  std::shared_ptr<const NamedValues> named = {};         ///< Null for plain numbers.
  bool (*can_hold)(Value) = [](Value) { return true; };  ///< Whether the axis's type has that value.
};

using Product = std::vector<Axis>;

std::vector<Product> multiply(const std::vector<Product>& left, const std::vector<Product>& right);
Axis axis_of_names(std::string name, const std::vector<Named>& values);
/// For each axis, those of all products. It is empty if no axis has any.
std::vector<NamedValues> named_values(const std::vector<Product>& products);

template <class T>
Value to_value(T value) {
  if constexpr (std::is_same_v<T, Layout>) {
    return Value{value.in_place} | Value{value.send_offset} << 16 |
           Value{value.in_place ? 0 : value.recv_offset} << 32;
  } else {
    return static_cast<Value>(value);
  }
}

template <class T>
T from_value(Value value) {
  if constexpr (std::is_same_v<T, Layout>) {
    return {(value & 1) != 0, static_cast<std::uint16_t>(value >> 16),
            static_cast<std::uint16_t>(value >> 32)};
  } else {
    return static_cast<T>(value);
  }
}

template <class T>
T from_value(const std::vector<NamedValues>& named, std::size_t axis, Value value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T> || std::is_same_v<T, Layout>) {
    if (named.empty() || named[axis].empty()) return from_value<T>(value);
  }
  return *static_cast<const T*>(named[axis].at(value).value.get());
}

}  // namespace detail

/// A set of points, each a std::tuple<T...>.
template <class... T>
struct Sweep {
  using Point = std::tuple<T...>;

  std::vector<detail::Product> products;

  friend Sweep operator+(Sweep left, const Sweep& right) {
    left.products.insert(left.products.end(), right.products.begin(), right.products.end());
    return left;
  }

  template <class... U>
  Sweep<T..., U...> operator*(const Sweep<U...>& other) const {
    return {detail::multiply(products, other.products)};
  }
};

namespace detail {

template <class T>
Sweep<T> make_axis(std::string name, const std::vector<T>& typed) {
  std::vector<Value> values;
  values.reserve(typed.size());
  for (const T value : typed) values.push_back(to_value(value));
  return {{Product{Axis{std::move(name), [values](const Scope&) { return values; }}}}};
}

}  // namespace detail

template <class T>
concept WholeNumber = std::integral<T> || std::is_enum_v<T>;

/// An axis of your own, of whole numbers. Of the built-in axes' names, it can take only "count" and "ranks".
template <WholeNumber T>
Sweep<T> axis(std::string name, const std::vector<T>& values) {
  Sweep<T> sweep = detail::make_axis(std::move(name), values);
  detail::Axis& own = sweep.products.front().front();
  own.is_own = true;
  own.can_hold = [](detail::Value value) { return detail::to_value(detail::from_value<T>(value)) == value; };
  return sweep;
}
template <WholeNumber T>
Sweep<T> axis(std::string name, std::initializer_list<T> values) {
  return axis(std::move(name), std::vector<T>{values});
}

/// An axis of values of any type, such as an enum or a struct of parameters. Ids and --axis have their names.
template <class T>
Sweep<T> named_axis(std::string name, const std::vector<std::pair<std::string, T>>& values) {
  std::vector<detail::Named> named;
  named.reserve(values.size());
  for (const auto& [label, value] : values) named.push_back({label, std::make_shared<T>(value)});
  return {{detail::Product{detail::axis_of_names(std::move(name), named)}}};
}

/// An axis of strings.
Sweep<std::string> axis(std::string name, const std::vector<std::string>& values);
inline Sweep<std::string> axis(std::string name, std::initializer_list<const char*> values) {
  return axis(std::move(name), std::vector<std::string>(values.begin(), values.end()));
}

// The built-in axes, which options such as --dtype replace. Each takes values, or a vector of them.
Sweep<Dtype> dtypes(const std::vector<Dtype>& values);
Sweep<Op> ops(const std::vector<Op>& values);
Sweep<std::size_t> counts(const std::vector<std::size_t>& values);
Sweep<Layout> layouts(const std::vector<Layout>& values);
/// Each is an index into `Scope::modes`.
Sweep<Mode> modes(const std::vector<Mode>& values);
/// dtest acts on it: the case's Trials get their buffers in such memory.
Sweep<MemoryKind> memories(const std::vector<MemoryKind>& values);
/// A case runs on the first so many ranks. Sizes above the job's are left out.
Sweep<int> group_sizes(const std::vector<int>& values);

Sweep<Dtype> dtypes(std::same_as<Dtype> auto... values) { return dtypes(std::vector<Dtype>{values...}); }
Sweep<Op> ops(std::same_as<Op> auto... values) { return ops(std::vector<Op>{values...}); }
Sweep<std::size_t> counts(std::integral auto... values) {
  return counts(std::vector<std::size_t>{static_cast<std::size_t>(values)...});
}
Sweep<Layout> layouts(std::same_as<Layout> auto... values) { return layouts(std::vector<Layout>{values...}); }
Sweep<int> group_sizes(std::same_as<int> auto... values) { return group_sizes(std::vector<int>{values...}); }

extern const Sweep<Dtype> all_dtypes;
extern const Sweep<Op> all_ops;
extern const Sweep<Mode> all_modes;
extern const Sweep<MemoryKind> all_memories;
/// 0, 1, each group size of `edge_group_sizes` with its neighbours, primes, and 2^k - 1, 2^k, 2^k + 1 to
/// 4097.
extern const Sweep<std::size_t> edge_counts;
/// In and out of place, with send and receive buffers misaligned apart and together.
extern const Sweep<Layout> edge_layouts;
/// 1, 2, 3, n - 1 and n.
extern const Sweep<int> edge_group_sizes;
/// Every rank of the case's group.
extern const Sweep<int> all_roots;
/// Every distance around the ring of the case's group, from 0.
extern const Sweep<int> all_shifts;

/// Does not multiply the points by these axes. Their values are dealt out so that every pair of values of
/// any two axes of the product occurs.
template <class... T>
Sweep<T...> spread(Sweep<T...> sweep) {
  for (detail::Product& product : sweep.products) {
    for (detail::Axis& each : product) each.spread = true;
  }
  return sweep;
}

}  // namespace dtest

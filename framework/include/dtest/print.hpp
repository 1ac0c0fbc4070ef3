// How an assertion shows a vector of numbers, which is what `World::download` gives.
#pragma once

#include <doctest/doctest.h>

#include <vector>

#include <dtest/calls.hpp>

namespace dtest::detail {

template <Element T>
View view_of(const std::vector<T>& values) {
  return {const_cast<T*>(values.data()), values.size(), dtype_of<T>()};
}

// The views are in host memory.
std::string print_elements(View values);
/// Both sides, and the first element in which they differ.
std::string print_comparison(View left, const char* op, View right);

}  // namespace dtest::detail

template <dtest::Element T>
struct doctest::StringMaker<std::vector<T>> {
  static String convert(const std::vector<T>& values) {
    return dtest::detail::print_elements(dtest::detail::view_of(values)).c_str();
  }
};

// A StringMaker sees one side only.
#define DTEST_DETAIL_PRINT_COMPARISON(T)                                                                 \
  template <>                                                                                            \
  inline doctest::String doctest::detail::stringifyBinaryExpr(const std::vector<T>& lhs, const char* op, \
                                                              const std::vector<T>& rhs) {               \
    return dtest::detail::print_comparison(dtest::detail::view_of(lhs), op, dtest::detail::view_of(rhs)) \
        .c_str();                                                                                        \
  }
DTEST_DETAIL_PRINT_COMPARISON(std::int8_t)
DTEST_DETAIL_PRINT_COMPARISON(std::uint8_t)
DTEST_DETAIL_PRINT_COMPARISON(std::int16_t)
DTEST_DETAIL_PRINT_COMPARISON(std::uint16_t)
DTEST_DETAIL_PRINT_COMPARISON(std::int32_t)
DTEST_DETAIL_PRINT_COMPARISON(std::uint32_t)
DTEST_DETAIL_PRINT_COMPARISON(std::int64_t)
DTEST_DETAIL_PRINT_COMPARISON(std::uint64_t)
DTEST_DETAIL_PRINT_COMPARISON(long long)
DTEST_DETAIL_PRINT_COMPARISON(unsigned long long)
DTEST_DETAIL_PRINT_COMPARISON(float)
DTEST_DETAIL_PRINT_COMPARISON(double)
#undef DTEST_DETAIL_PRINT_COMPARISON

// doctest learns of a subcase only by passing it, so a `return` or a skip in one would hide all later ones.
// This SUBCASE tells dtest where the subcases are, and whether each ran to its end.
#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace dtest::detail {

constexpr std::uint64_t hash_file_name(const char* name) {
  std::uint64_t hash = 0;
  for (; *name != '\0'; ++name) hash = hash * 1099511628211U + static_cast<unsigned char>(*name);
  return hash;
}

enum class SubcaseHost : std::uint8_t { test, lambda, helper };

/// `function` is `__func__`. These are the names that the macros give to the bodies of tests.
constexpr SubcaseHost subcase_host(std::string_view function) {
  if (function == "f" || function.starts_with("DOCTEST_ANON_") || function.starts_with("dtest_"))
    return SubcaseHost::test;
  return function == "operator()" ? SubcaseHost::lambda : SubcaseHost::helper;
}

/// `Name` is `decltype(name)`.
template <class Name>
inline constexpr bool is_literal = false;
template <std::size_t Size>
inline constexpr bool is_literal<const char (&)[Size]> = true;  // NOLINT(*-avoid-c-arrays)

struct SubcaseSite {
  std::uint64_t file = 0;  ///< From `hash_file_name`.
  int line = 0;
  SubcaseHost host = SubcaseHost::test;
  int order = 0;  ///< Among those of one line.
};

SubcaseSite add_subcase_site(SubcaseSite site);

/// Naming it registers the site before main, whether or not a test ever gets there.
template <std::uint64_t File, int Line, SubcaseHost Host, int Order>
inline const SubcaseSite subcase_site = add_subcase_site({File, Line, Host, Order});

/// False for a subcase that must be hidden from doctest.
bool come_to_subcase(std::string_view name, const SubcaseSite& site);
void leave_subcase_early(const SubcaseSite& site, bool has_literal_name);

class Subcase {
 public:
  /// A name that is not a literal may stand for many subcases, as in a loop.
  Subcase(const doctest::String& name, bool has_literal_name, const char* file, const SubcaseSite& site)
      : file_(file), site_(site), is_literal_(has_literal_name) {
    if (come_to_subcase({name.c_str(), name.size()}, site))
      running_ = static_cast<bool>(inner_.emplace(name, file, site.line));
  }
  Subcase(const Subcase&) = delete;
  Subcase& operator=(const Subcase&) = delete;
  ~Subcase() {
    if (running_) leave_subcase_early(site_, is_literal_);
  }

  [[nodiscard]] bool is_running() const { return running_; }
  void reach_end() { running_ = false; }
  /// Fails the case if a `break` has left the body.
  void leave() {
    if (!running_) return;
    running_ = false;
    DOCTEST_ADD_FAIL_CHECK_AT(file_, site_.line,
                              "a break in a SUBCASE cannot end the loop around it; use a flag");
  }

 private:
  const char* file_;
  SubcaseSite site_;
  bool is_literal_;
  bool running_ = false;
  std::optional<doctest::detail::Subcase> inner_;
};

}  // namespace dtest::detail

// NOLINTBEGIN(bugprone-macro-parentheses): `id` is a variable's name.
#define DTEST_DETAIL_SUBCASE(id, name)                                                           \
  for (::dtest::detail::Subcase id(                                                              \
           name, ::dtest::detail::is_literal<decltype(name)>, __FILE__,                          \
           ::dtest::detail::subcase_site<::dtest::detail::hash_file_name(__FILE__), __LINE__,    \
                                         ::dtest::detail::subcase_host(__func__), __COUNTER__>); \
       id.is_running(); id.leave())                                                              \
    for (; id.is_running(); id.reach_end())
// NOLINTEND(bugprone-macro-parentheses)

#undef DOCTEST_SUBCASE
#define DOCTEST_SUBCASE(name) DTEST_DETAIL_SUBCASE(DOCTEST_ANONYMOUS(dtest_subcase_), name)

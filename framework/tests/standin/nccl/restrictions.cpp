#include "nccl/restrictions.hpp"

#include <fmt/core.h>

#include <span>
#include <utility>

#include "common/path.hpp"
#include "common/settings.hpp"
#include "nccl/environment.hpp"

namespace standin {
namespace {

using Names = std::span<const std::string_view>;

/// The bit of `name`, or 0. Before 2.24, an unknown name is no problem.
unsigned bit_of(std::string_view name, Names names, Restriction& read) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (equal_ignoring_case(name, names[i])) return 1U << i;
  }
  if (nccl_from(22400))
    read.problem = fmt::format(R"(Unrecognized token "{}" when parsing "{}")", name, read.text.value_or(""));
  return 0;
}

/// Applies `[^]NAME[,NAME]...` to the functions whose bits are in `functions`.
void apply_list(std::string_view list, unsigned functions, Names names, Restriction& read) {
  const bool negated = list.starts_with('^');
  unsigned named = 0;
  for (const auto name : split(list.substr(negated ? 1 : 0), ','))
    named |= name.empty() ? 0 : bit_of(name, names, read);
  for (std::size_t i = 0; i < function_names.size(); ++i) {
    if ((functions >> i & 1) == 0) continue;
    read.allowed[i] = negated ? ~named : named;
    read.applies[i] = true;
  }
}

/// From 2.24 the syntax is `LIST[;FUNCTION:LIST]...`, and before that one list.
Restriction read_restriction(const char* variable, Names names) {
  Restriction read;
  read.text = nccl_text(variable);
  read.allowed.fill(~0U);
  if (!read.text) return read;
  const std::string text = *read.text;
  if (!nccl_from(22400)) {
    apply_list(text, ~0U, names, read);
    return read;
  }
  bool is_first = true;
  for (std::string_view list : split(text, ';')) {
    const bool may_be_plain = std::exchange(is_first, false);
    if (list.empty()) continue;
    unsigned functions = ~0U;
    if (const std::size_t colon = list.find(':'); colon != std::string_view::npos) {
      functions = bit_of(list.substr(0, colon), function_names, read);
      list.remove_prefix(colon + 1);
    } else if (!may_be_plain) {
      read.problem = fmt::format(R"(only the first entry of "{}" may lack a function)", text);
    }
    apply_list(list, functions, names, read);
  }
  return read;
}

}  // namespace

Restrictions::Restrictions()
    : algorithms(read_restriction("NCCL_ALGO", algorithm_names)),
      protocols(read_restriction("NCCL_PROTO", protocol_names)) {}

}  // namespace standin

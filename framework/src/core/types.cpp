#include <dtest/types.hpp>

#include "core/format.hpp"
#include "core/spelling.hpp"

namespace dtest {

std::string_view name(Dtype dtype) { return dtype_names.at(static_cast<std::size_t>(dtype)); }
std::string_view name(Op op) { return op_names.at(static_cast<std::size_t>(op)); }
std::string_view name(Pattern pattern) { return pattern_names.at(static_cast<std::size_t>(pattern)); }
std::string_view name(Level level) { return level_names.at(static_cast<std::size_t>(level)); }

std::size_t size_of(Dtype dtype) { return format_of(dtype).bytes; }

}  // namespace dtest

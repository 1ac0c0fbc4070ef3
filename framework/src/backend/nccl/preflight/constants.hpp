// The text constants of a shared library, which tell what names it knows.
#pragma once

#include <string>
#include <string_view>

namespace dtest::preflight {

/// A library's section .rodata, or nothing. It is a thousandth of NCCL, most of which is device code.
std::string constants_of(const std::string& path);

/// Whether one of the texts among `constants` ends with `name`. A linker stores a text only once if another
/// ends with it.
bool holds(std::string_view constants, const std::string& name);

}  // namespace dtest::preflight

// Writes a shrunk script as one program that needs no dtest.
#pragma once

#include "backend/dialect.hpp"
#include "commands/reproduce/shrink.hpp"

namespace dtest::reproduce {

/// `head` is any text, for the comment at the top. Throws Error if a call cannot be written.
std::string write_program(const Shrunk& shrunk, const Dialect& dialect, const std::string& head);

}  // namespace dtest::reproduce

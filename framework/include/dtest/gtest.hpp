// For a file that uses both GoogleTest and dtest. doctest's macros then need their prefix DOCTEST_, as some
// of their short names are GoogleTest's.
#pragma once

#define DOCTEST_CONFIG_NO_SHORT_MACRO_NAMES

#include <gtest/gtest.h>

#include <dtest/dtest.hpp>

// The parts of report.html. The page's own sources are in page/.
#pragma once

#include "report/digest.hpp"

namespace dtest::page {

/// page/page.html with its style and script. CMake generates the definition.
std::string_view skeleton();

/// A distinct failure, and the test that has it.
struct Entry {
  const TestDigest* test;
  const DistinctFailure* failure;
};

/// Failures before known defects, and among them what ended the run first, then the most frequent.
std::vector<Entry> entries_of(const std::vector<TestDigest>& digests);

/// The JSON that the page's script shows. page/model.js reads it.
std::string data(const Run& run, const std::vector<Entry>& entries);

}  // namespace dtest::page

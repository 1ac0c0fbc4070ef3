// The files that a run leaves. docs/reference/results.md describes them.
#pragma once

#include <array>

#include "report/run.hpp"

namespace dtest {

inline constexpr int results_schema = 1;

std::string results_json(const Run& run);
std::string junit_xml(const Run& run);
std::string report_html(const Run& run);
/// Empty for a run without timings.
std::string samples_csv(const Run& run);

struct ReportFormat {
  const char* file;
  /// The file is left out if this gives nothing.
  std::string (*render)(const Run&);
  // dtest replaces a file of that name only if it starts with the first text, and soon has the second.
  std::string_view start;
  std::string_view mark;
  std::string_view command;  ///< The only one that writes it; empty for all.
};

/// In the order of writing. junit.xml is the last, as it tells `launch` that the reports are whole.
inline constexpr auto report_formats = std::to_array<ReportFormat>({
    {"results.json", results_json, "{\n \"schema\": ", "\n \"dtest_version\": "},
    {"report.html", report_html, "<!doctype html>", " · dtest</title>"},
    {"samples.csv", samples_csv, "id,status,checked,bytes,calls,launch,trial,microseconds", "", "bench"},
    {"junit.xml", junit_xml, "<?xml", "?>\n<testsuites name=\"dtest\" "},
});

}  // namespace dtest

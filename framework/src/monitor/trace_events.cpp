#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "core/calls.hpp"
#include "core/json.hpp"
#include "monitor/trace_file.hpp"
#include "util/text.hpp"

namespace dtest::monitor {
namespace {

constexpr int case_track = 1;

std::string json_text(std::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  return std::ranges::all_of(text, is_plain) ? fmt::format("\"{}\"", text)
                                             : to_line(Json(printable_line(text)));
}

std::string microseconds(std::int64_t time) {
  return fmt::format("{}{}.{:03}", time < 0 ? "-" : "", std::abs(time / 1000), std::abs(time % 1000));
}

std::string arguments_of(const ActivityRecord& record) {
  std::string text = fmt::format(R"("device":{},"stream":{},"correlation":{})", record.device, record.stream,
                                 record.correlation);
  const auto add = [&](const char* key, const auto& value) { text += fmt::format(",\"{}\":{}", key, value); };
  if (record.kind == ActivityKind::copy) add("bytes", record.bytes);
  if (record.kind != ActivityKind::communication) return text;
  const Call& call = record.call;
  add("dtype", json_text(name(call.dtype)));
  add("count", call.count);
  if (reduces(call.collective) && !record.direct) add("op", json_text(name(call.op)));
  if (has_root(call.collective)) add("root", call.root);
  if (is_pairwise(call.collective)) add("peer", call.root);
  add("communicator", json_text(record.communicator));
  if (!record.algorithm.empty()) add("algorithm", json_text(record.algorithm));
  if (!record.protocol.empty()) add("protocol", json_text(record.protocol));
  if (record.device_times) add("device_times", true);
  if (record.abandoned) add("abandoned", true);
  if (record.direct) add("direct", true);
  if (record.captured) add("captured", true);
  return text;
}

}  // namespace

void TraceEvents::name_process(std::string_view name) {
  text += fmt::format(R"({{"ph":"M","pid":{0},"name":"process_name","args":{{"name":{1}}}}},{2})"
                      R"({{"ph":"M","pid":{0},"name":"process_sort_index","args":{{"sort_index":{0}}}}},{2})",
                      rank_, json_text(name), '\n');
}

void TraceEvents::name_track(int track, std::string_view name) {
  named_.insert(track);
  text += fmt::format(R"({{"ph":"M","pid":{},"tid":{},"name":"thread_name","args":{{"name":{}}}}},{})", rank_,
                      track, json_text(name), '\n');
}

void TraceEvents::add_slice(int track, std::string_view category, std::string_view name, std::int64_t start,
                            std::int64_t end, std::string_view arguments) {
  text += fmt::format(
      R"({{"ph":"X","pid":{},"tid":{},"ts":{},"dur":{},"cat":"{}","name":{},"args":{{{}}}}},{})", rank_,
      track, microseconds(start), microseconds(end - start), category, json_text(name), arguments, '\n');
}

void TraceEvents::add_case(std::string_view id, std::int64_t start, std::int64_t end) {
  if (!named_.contains(case_track)) name_track(case_track, "cases");
  add_slice(case_track, "case", id, start, end, "");
}

void TraceEvents::add_mark(std::string_view name, std::int64_t time) {
  text += fmt::format(R"({{"ph":"i","s":"g","pid":{},"tid":{},"ts":{},"name":{}}},{})", rank_, case_track,
                      microseconds(time), json_text(name), '\n');
}

// Slices on one track must nest, so each stream has three.
void TraceEvents::add(const ActivityRecord& record, std::int64_t shift) {
  const bool is_call = record.kind == ActivityKind::communication;
  const int part = !is_call ? 2 : record.device_times ? 1 : 0;
  const int track = case_track + 1 + 3 * (record.stream + 1) + part;
  if (!named_.contains(track)) {
    constexpr std::array parts{"calls, by the host's clock", "calls", "kernels and copies"};
    name_track(track, fmt::format("stream {}: {}", record.stream, parts.at(static_cast<std::size_t>(part))));
  }
  add_slice(track,
            is_call                               ? "communication"
            : record.kind == ActivityKind::kernel ? "kernel"
                                                  : "copy",
            record.name, record.start + shift, record.end + shift, arguments_of(record));
}

}  // namespace dtest::monitor

// What a reader must know to trust a run's verdict. Every report shows it.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

namespace dtest {

struct Notice {
  enum class Topic : std::uint8_t { other, hardware, selection, unchecked };
  static constexpr auto topic_names =
      std::to_array<std::string_view>({"other", "hardware", "selection", "unchecked"});

  Topic topic = Topic::other;
  std::string text;
};

struct Notices {
  std::vector<Notice> all;

  /// It leaves out a text that is empty, or there already.
  void add(Notice::Topic topic, const std::string& text) {
    if (!text.empty() && std::ranges::count(all, text, &Notice::text) == 0) all.push_back({topic, text});
  }

  [[nodiscard]] bool has(Notice::Topic topic) const {
    return std::ranges::count(all, topic, &Notice::topic) > 0;
  }

  /// The sentences, one after another.
  [[nodiscard]] std::string text() const {
    std::string joined;
    for (const Notice& notice : all)
      joined += (joined.empty() ? "" : joined.ends_with('.') ? " " : ". ") + notice.text;
    return joined;
  }
};

}  // namespace dtest

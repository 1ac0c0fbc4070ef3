// A search on the console.
#pragma once

#include <memory>
#include <optional>

#include "commands/locate/search_state.hpp"
#include "report/console.hpp"

namespace dtest::locate {

/// `search_state` is empty until the run has opened.
std::shared_ptr<Presenter> make_presenter(bool color, bool is_launched,
                                          const std::optional<SearchState>& search_state);

}  // namespace dtest::locate

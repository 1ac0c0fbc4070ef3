// A search on the console.
#pragma once

#include <memory>
#include <optional>

#include "locate/casebook.hpp"
#include "report/console.hpp"

namespace dtest::locate {

/// `casebook` is empty until the run has opened.
std::shared_ptr<Presenter> make_announcer(bool color, bool is_launched,
                                          const std::optional<Casebook>& casebook);

}  // namespace dtest::locate

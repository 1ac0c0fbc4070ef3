// The ways in which all simulated ranks fail at once. A scene throws if its verdict is wrong.
#pragma once

#include "root.hpp"

namespace dtest::speed {

struct Scene {
  const char* name;
  void (*play)(Root&);
};

/// Those that this process's limits allow.
std::vector<Scene> all_scenes();

}  // namespace dtest::speed

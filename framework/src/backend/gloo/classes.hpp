// Gloo's older interface, which has a class for each algorithm. It counts bytes in an int, and its waits
// cannot be aborted.
#pragma once

#include "collectives.hpp"

namespace dtest::gloo_backend {

struct AlgorithmClass {
  std::string_view name;  ///< For --algo.
  Collective collective;
  void (*run)(const Context&, const Operation&);
};

/// Those that --algo can choose.
const std::vector<AlgorithmClass>& algorithm_classes();

/// With even or uneven blocks. Gloo has it only as the class ReduceScatterHalvingDoubling.
void reduce_scatter(const Context& context, const Operation& operation);

}  // namespace dtest::gloo_backend

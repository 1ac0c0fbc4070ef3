// What the programs in this folder share.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "platform/cuda/cuda_runtime.hpp"

namespace dtest::gpu {

/// Bound to the first visible device. Throws UsageError, with the cause, if there is none.
std::unique_ptr<CudaRuntime> open_gpu();

/// Starts the output of every program, so that a stand-in's results never pass for a GPU's.
std::string describe_device(const Runtime& runtime, int device);

using Flags = std::vector<std::string_view>;

/// A `main` with dtest's exit codes. `body` gets the arguments, which are all among `known`, and returns
/// whether its checks passed.
int run_program(int argc, char** argv, const Flags& known, const std::function<bool(const Flags&)>& body);

bool has(const Flags& flags, std::string_view flag);

}  // namespace dtest::gpu

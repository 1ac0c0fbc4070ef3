#include "device.hpp"

#include <algorithm>
#include <cstdio>

#include <fmt/format.h>

#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest::gpu {

std::unique_ptr<CudaRuntime> open_gpu() {
  auto runtime = std::make_unique<CudaRuntime>();
  if (const Runtime::Unavailable trouble = runtime->why_unavailable(); !trouble.cause.empty()) {
    throw UsageError("no usable NVIDIA GPU: " + trouble.cause);
  }
  runtime->bind(0, 1);
  return runtime;
}

std::string describe_device(const Runtime& runtime, int device) {
  const DeviceProperties properties = runtime.properties(device);
  if (runtime.name() == "host") return properties.name;
  return fmt::format("GPU {}: {}, compute capability {}.{}, {} MiB, {}", device, properties.name,
                     properties.compute_capability / 10, properties.compute_capability % 10,
                     properties.memory_bytes >> 20, properties.bus_id);
}

bool has(const Flags& flags, std::string_view flag) { return std::ranges::count(flags, flag) > 0; }

int run_program(int argc, char** argv, const Flags& known, const std::function<bool(const Flags&)>& body) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // A run that is killed keeps what it found.
  const auto complain = [&](const std::exception& error, int code) {
    fmt::print(stderr, "{}: {}\n", file_name(argv[0]), error.what());
    return code;
  };
  try {
    const Flags flags(argv + 1, argv + argc);
    for (const std::string_view flag : flags) {
      if (has(known, flag)) continue;
      throw UsageError(
          known.empty() ? "it takes no arguments"
                        : fmt::format("unknown argument '{}'; it takes {}", flag, fmt::join(known, " and ")));
    }
    return body(flags) ? 0 : 1;
  } catch (const UsageError& error) {
    return complain(error, 2);
  } catch (const std::exception& error) {
    return complain(error, 1);
  }
}

}  // namespace dtest::gpu

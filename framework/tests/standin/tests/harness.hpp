#pragma once

// The libraries keep process-wide state, so every test body runs in forked processes and the parent never
// calls into them.

#include <cuda_runtime_api.h>
#include <doctest/doctest.h>
#include <nccl.h>
#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

/// NAME=value items.
using Environment = std::vector<std::string>;

struct Outcome {
  int status;  ///< The exit code, or minus the signal.
  std::string output;
};

/// Runs a body that is expected to end its process.
Outcome outcome_of(const Environment& environment, const std::function<void()>& body);

/// As `outcome_of`, in one process for each rank. The status is that of the first rank to fail.
Outcome outcome_on_ranks(int size, const Environment& environment, const std::function<void(int rank)>& body);

/// The variable that makes the stand-in behave as this version of NCCL.
inline std::string nccl_version(int code) { return "STANDIN_NCCL_VERSION=" + std::to_string(code); }

/// Runs the body in one process for each rank. Their failed assertions, crashes and hangs fail the test.
void on_ranks(int size, const Environment& environment, const std::function<void(int rank)>& body);
void in_process(const Environment& environment, const std::function<void()>& body);

/// Checks that the body stops its process with a message that contains `text`.
void check_misuse(const char* text, const std::function<void()>& body);

// The rest is for use inside a body.

/// Points NCCL_DEBUG_FILE at a file of its own, so it must come before the first NCCL call.
class NcclLog {
 public:
  NcclLog();

  /// The text that has been logged since the last call.
  std::string take();

 private:
  int file_;
  off_t taken_ = 0;
};

inline bool has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

/// Shows both if the text lacks the part.
inline void check_has(const std::string& text, const std::string& part) {
  CHECK((has(text, part) ? part : text) == part);
}

void barrier();
ncclUniqueId shared_id();
cudaStream_t new_stream();

/// Polls until the state is no longer ncclInProgress.
ncclResult_t settle(ncclComm_t comm);

/// Whether the stream stays busy through many polls.
bool stays_busy(cudaStream_t stream);

/// Starts to join a communicator of all ranks, on the current device.
ncclResult_t start_joining(ncclComm_t& comm, bool blocking);

/// A ready communicator of all ranks, each on the device of its own number.
ncclComm_t join(bool blocking = true);

template <class T>
T* upload(const std::vector<T>& values) {
  void* data = nullptr;
  REQUIRE(cudaMalloc(&data, values.size() * sizeof(T)) == cudaSuccess);
  REQUIRE(cudaMemcpy(data, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice) == cudaSuccess);
  return static_cast<T*>(data);
}

/// Does not wait for the streams of `new_stream` first.
template <class T>
std::vector<T> download(const T* data, std::size_t count) {
  std::vector<T> values(count);
  REQUIRE(cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost) == cudaSuccess);
  return values;
}

/// Out of place, into zeros, on a blocking communicator.
template <class T>
std::vector<T> all_reduce(ncclComm_t comm, const std::vector<T>& input, ncclDataType_t type, ncclRedOp_t op) {
  T* output = upload(std::vector<T>(input.size()));
  REQUIRE(ncclAllReduce(upload(input), output, input.size(), type, op, comm, nullptr) == ncclSuccess);
  return download(output, input.size());
}

/// Sums one int in place.
inline ncclResult_t sum_one(int* data, ncclComm_t comm, cudaStream_t stream) {
  return ncclAllReduce(data, data, 1, ncclInt32, ncclSum, comm, stream);
}

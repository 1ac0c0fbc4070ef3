#pragma once

#include <nccl.h>

#include <array>
#include <string>
#include <utility>

namespace standin {

enum class Kind;

/// NCCL_ALGO and NCCL_PROTO as they were when a communicator was created. They decide only whether a
/// collective may run, and what a profiler is told.
class Tuning {
 public:
  Tuning();

  /// Refuses a variable that cannot be parsed.
  [[nodiscard]] ncclResult_t validate() const;

  /// Refuses a collective that is left without an algorithm or a protocol.
  [[nodiscard]] ncclResult_t check(Kind kind, ncclDataType_t type) const;

  /// The names of an algorithm and a protocol that are allowed, for a collective that passed `check`.
  [[nodiscard]] std::pair<const char*, const char*> choose(Kind kind, std::size_t bytes) const;

  const std::string algorithm;
  const std::string protocol;

 private:
  std::string problem_;
  // By Kind, a bit for each that is allowed and exists.
  std::array<unsigned, 5> algorithms_{};
  std::array<unsigned, 5> protocols_{};
};

}  // namespace standin

#pragma once

#include <nccl.h>

#include <array>
#include <string>

namespace standin {

enum class Kind;

/// NCCL_ALGO and NCCL_PROTO as they were when a communicator was created. They decide only whether a
/// collective may run.
class Tuning {
 public:
  Tuning();

  /// Refuses a variable that cannot be parsed.
  [[nodiscard]] ncclResult_t validate() const;

  /// Refuses a collective that is left without an algorithm or a protocol.
  [[nodiscard]] ncclResult_t check(Kind kind, ncclDataType_t type) const;

  const std::string algorithm;
  const std::string protocol;

 private:
  std::string problem_;
  std::array<bool, 5> available_{};  // By Kind.
};

}  // namespace standin

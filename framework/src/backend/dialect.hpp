// How a program without dtest makes a backend's calls, for `dtest reproduce`. All texts are source code. The
// program has `rank` and `ranks`, and the MPI communicator `members`, of the ranks that take part.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/script.hpp"

namespace dtest {

/// One call. A SendRecv comes as its `send` and its `recv`.
struct CallText {
  Call call;
  std::string input;
  std::string output;
  std::string peer;
  /// Starts the names of an uneven all-to-all's tables: `_sent`, `_sent_at`, `_received` and `_received_at`.
  /// Each has a row for each rank. A call with shares has `_counts` and `_starts`, with an entry for each
  /// rank.
  std::string tables;
  bool in_place = false;
  bool grouped = false;
};

/// A definition that the program gets if it uses the `name`. One may use those before it.
struct Helper {
  std::string name;
  std::string text;
};

class Dialect {
 public:
  Dialect() = default;
  Dialect(const Dialect&) = delete;
  Dialect& operator=(const Dialect&) = delete;
  virtual ~Dialect() = default;

  /// Empty if the call can be written.
  [[nodiscard]] virtual std::string why_not(const Call& call) const = 0;
  /// Makes the communicator `comm`.
  [[nodiscard]] virtual std::string open() const = 0;
  [[nodiscard]] virtual std::string start(const CallText& text) const = 0;
  /// What is left to do for a call once it is complete.
  [[nodiscard]] virtual std::string finish(const CallText& /*text*/) const { return ""; }

  /// With it, the helpers must have `device_buffer(host, bytes)`, `to_device(device, host, bytes)` and
  /// `from_device(host, device, bytes)`.
  bool has_device = false;
  std::string build;  ///< A command, with {} for the file.
  std::string includes;
  std::vector<Helper> helpers;
  std::string begin_group;
  std::string end_group;
  std::string wait;  ///< For all calls so far.
  std::string close;
};

std::unique_ptr<Dialect> mpi_dialect(const CallScript& script);
std::unique_ptr<Dialect> nccl_dialect(const CallScript& script);
std::unique_ptr<Dialect> gloo_dialect(const CallScript& script);
std::unique_ptr<Dialect> ucc_dialect();

/// Null for a backend from outside dtest.
std::unique_ptr<Dialect> make_dialect(const std::string& backend, const CallScript& script);

/// For a library whose broadcast has one buffer; empty for other calls.
std::string copy_at_root(const CallText& text);

/// "int32_t" or "float". A float of 8 or 16 bits has the unsigned type of its size.
std::string c_type(Dtype dtype);

}  // namespace dtest

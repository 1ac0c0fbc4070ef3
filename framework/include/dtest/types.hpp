// The values that describe data: element types, operations, buffers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace dtest {

enum class Dtype : std::uint8_t {
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float8_e4m3,
  float8_e5m2,
  float16,
  bfloat16,
  float32,
  float64,
};

/// `premulsum` multiplies each rank's input by that rank's `View::scalar`, then sums.
enum class Op : std::uint8_t { sum, prod, min, max, avg, premulsum };

/// The data of a Trial: bit-exact in any order, realistic within a bound, extreme values, sums and
/// products that leave the type's range, or values that a transport may take for its own flags.
enum class Pattern : std::uint8_t { exact, random, special, overflow, sentinels };

/// How deep a run goes (`--level`).
enum class Level : std::uint8_t { smoke, standard, full };

/// What the library knows of a buffer: nothing, that it is registered, or that it is part of a window which
/// every rank has registered alike.
enum class MemoryKind : std::uint8_t { plain, registered, window };

std::string_view name(Dtype dtype);
std::string_view name(Op op);
std::string_view name(Pattern pattern);
std::string_view name(Level level);
std::string_view name(MemoryKind memory);
std::size_t size_of(Dtype dtype);

template <class T>
concept Element = std::is_arithmetic_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8;

template <Element T>
constexpr Dtype dtype_of() {
  constexpr bool is_signed = std::is_signed_v<T>;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Dtype::float32 : Dtype::float64;
  if (sizeof(T) == 1) return is_signed ? Dtype::int8 : Dtype::uint8;
  if (sizeof(T) == 2) return is_signed ? Dtype::int16 : Dtype::uint16;
  if (sizeof(T) == 4) return is_signed ? Dtype::int32 : Dtype::uint32;
  return is_signed ? Dtype::int64 : Dtype::uint64;
}

/// Elements in the platform's memory (device memory on CUDA). It owns nothing.
struct View {
  void* data = nullptr;
  std::size_t count = 0;
  Dtype dtype = Dtype::float32;
  double scalar = 1;  ///< What `Op::premulsum` multiplies this input by.

  [[nodiscard]] std::size_t bytes() const { return count * size_of(dtype); }
  /// `length` elements from number `first` on. Throws Error if it has no such elements.
  [[nodiscard]] View part(std::size_t first, std::size_t length) const;
  [[nodiscard]] View scaled_by(double factor) const { return {data, count, dtype, factor}; }
};

/// Where a Trial puts its buffers. Offsets count elements from a 256-byte boundary.
struct Layout {
  bool in_place = false;
  std::uint16_t send_offset = 0;
  std::uint16_t recv_offset = 0;  ///< Unused in place.

  friend bool operator==(const Layout&, const Layout&) = default;
};

/// What a library promises about one reduction beyond ordinary arithmetic. The `special` pattern leaves out
/// the values whose result is not promised.
struct Semantics {
  bool keeps_subnormals = true;
  bool nan_loses_min_max = false;  ///< As fmin and fmax.
  bool rounds_to_nearest = true;   ///< Otherwise a result may be cut off, which doubles the error bound.
  bool same_on_all_ranks = true;   ///< The bits of an all-reduce.

  friend bool operator==(const Semantics&, const Semantics&) = default;
};

/// The base of every exception that dtest throws for a mistake or a failed library call.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A call into a library failed with that library's `code`.
class LibraryError : public Error {
 public:
  LibraryError(const std::string& message, int code) : Error(message), code_(code) {}
  [[nodiscard]] int code() const { return code_; }

 private:
  int code_;
};

/// The device is unusable until the process ends. A test must not catch it.
class DeviceLost : public Error {
 public:
  using Error::Error;
};

/// A place in a test's source. As a default argument, it is the caller's.
struct Place {
  const char* file;
  int line;

  explicit Place(const char* in_file = __builtin_FILE(), int at_line = __builtin_LINE())
      : file(in_file), line(at_line) {}
};

/// "ring.cpp:12"
std::string describe(Place place);

}  // namespace dtest

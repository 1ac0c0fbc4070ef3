#include "backend/dialect.hpp"

#include <fmt/format.h>

#include "core/format.hpp"

namespace dtest {

std::unique_ptr<Dialect> make_dialect(const std::string& backend, const CallScript& script) {
  if (backend == "mpi") return mpi_dialect(script);
  if (backend == "nccl") return nccl_dialect(script);
  if (backend == "ucc") return ucc_dialect();
  return backend == "gloo" ? gloo_dialect(script) : nullptr;
}

std::string copy_at_root(const CallText& text) {
  if (text.call.collective != Collective::broadcast || text.in_place) return "";
  return fmt::format("if (rank == {3}) memcpy({0}, {1}, {2} * sizeof *{0});\n", text.output, text.input,
                     text.call.count, text.call.root);
}

std::string c_type(Dtype dtype) {
  const Format format = format_of(dtype);
  if (format.is_float && format.bytes >= 4) return format.bytes == 4 ? "float" : "double";
  return fmt::format("{}int{}_t", format.is_signed && !format.is_float ? "" : "u", format.width());
}

}  // namespace dtest

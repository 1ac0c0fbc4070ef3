// The names of NCCL's variables, as far as they can be known without the library at hand.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace dtest::preflight {

/// Whether it starts with NCCL_, or with a common slip for that.
bool looks_like_nccl(std::string_view name);

/// Whether some NCCL from 2.18 to 2.30 reads the variable.
bool is_nccl_name(std::string_view name);
/// Whether the variable is NCCL's, and its value may be printed: it is no secret that admits a peer.
bool has_public_value(std::string_view name);
/// One of NCCL's, or a name that PyTorch, container images or build systems give NCCL's prefix.
bool is_known_name(std::string_view name);

/// NCCL's nearest name within `most_edits`, where case and underscores are free; or an empty one.
std::string probable_name(std::string_view name, std::size_t most_edits);

/// How far ranks must agree on a variable.
enum class Agreement : std::uint8_t { none, presence, value };
Agreement agreement_for(std::string_view name);

}  // namespace dtest::preflight

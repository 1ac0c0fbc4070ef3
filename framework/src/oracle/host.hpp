// Filling and checking a job in host memory.
#pragma once

#include "oracle/job.hpp"

namespace dtest::oracle {

/// The instructions that the host's loops use. A processor that has one kind has those before it, and all
/// give the same bits.
enum class Vectors : std::uint8_t { baseline, avx2, avx512 };

Vectors widest_vectors();

/// Writes the input, the poison in the output, and the guards.
void fill_on_host(const Job& job, Vectors vectors = widest_vectors());

Summary verify_on_host(const Job& job, Vectors vectors = widest_vectors());

}  // namespace dtest::oracle

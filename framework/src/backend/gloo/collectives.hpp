// Gloo's collectives, called with dtest's operations. Each returns when this rank's part is complete.
#pragma once

#include <gloo/allreduce.h>
#include <gloo/context.h>

#include <dtest/backend.hpp>

namespace dtest::gloo_backend {

using Context = std::shared_ptr<gloo::Context>;
using Algorithm = gloo::AllreduceOptions::Algorithm;

void all_reduce(const Context& context, const Operation& operation, Algorithm algorithm);

void reduce(const Context& context, const Operation& operation);

void broadcast(const Context& context, const Operation& operation);
void all_gather(const Context& context, const Operation& operation);
void all_gather_v(const Context& context, const Operation& operation);
void all_to_all(const Context& context, const Operation& operation);
void all_to_all_v(const Context& context, const Operation& operation);
void gather(const Context& context, const Operation& operation);
void scatter(const Context& context, const Operation& operation);
void barrier(const Context& context);

}  // namespace dtest::gloo_backend

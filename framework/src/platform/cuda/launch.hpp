#pragma once

namespace dtest::cuda {

/// Takes (oracle::Job).
const void* fill_kernel();

/// Takes (oracle::Job, oracle::Summary*).
const void* verify_kernel();

}  // namespace dtest::cuda

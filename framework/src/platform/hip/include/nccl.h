// RCCL has NCCL's interface, under the same names.
#pragma once

#include <cuda_runtime_api.h>
#include <rccl/rccl.h>

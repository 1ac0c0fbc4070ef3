#pragma once

// Launches that nvcc compiles, so that they take the same way into the runtime as the product's.

#include <cuda_runtime_api.h>

const void* probe_kernel();

/// Adds 1000 * block + thread to each 64-bit element.
void launch_probe(unsigned blocks, unsigned threads, cudaStream_t stream, void* data, unsigned count);

void launch_unknown_kernel();

#include "kernels/probe.cu"
#include "tests/kernels.hpp"

extern "C" __global__ void without_host_build() {}

const void* probe_kernel() { return reinterpret_cast<const void*>(standin_probe); }

void launch_probe(unsigned blocks, unsigned threads, cudaStream_t stream, void* data, unsigned count) {
  standin_probe<<<blocks, threads, 0, stream>>>(static_cast<unsigned long long*>(data), count);
}

void launch_unknown_kernel() { without_host_build<<<1, 1>>>(); }

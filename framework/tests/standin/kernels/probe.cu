// The kernel that the stand-in's own tests launch.

extern "C" __global__ void standin_probe(unsigned long long* data, unsigned count) {
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    atomicAdd(&data[i], 1000ULL * blockIdx.x + threadIdx.x);
  }
}

// Kernels that launch kernels. `stream` is a handle's number: 0 for the block's own stream, 2 for
// the thread's, 3 for tail launches and 4 for fire-and-forget.

namespace {

__device__ cudaStream_t stream_of(unsigned number) {
  return reinterpret_cast<cudaStream_t>(static_cast<size_t>(number));
}

struct trio {
  short first;
  double second;
  char third;
};

}  // namespace

extern "C" {

/// A log is a count, then that many values.
__global__ void note(unsigned* log, unsigned value) {
  log[1 + atomicAdd(log, 1)] = value;
}

__global__ void add_one(unsigned* total) {
  atomicAdd(total, 1);
}

/// Every thread launches its number in the grid, and the last thread of a block then notes 1000.
__global__ void each_notes(unsigned* log, unsigned stream) {
  note<<<1, 1, 0, stream_of(stream)>>>(log, blockIdx.x * blockDim.x + threadIdx.x);
  __syncthreads();
  if (threadIdx.x + 1 == blockDim.x) log[1 + atomicAdd(log, 1)] = 1000;
}

/// Notes `value` through a grandchild.
__global__ void relay(unsigned* log, unsigned value) {
  note<<<1, 1, 0, cudaStreamFireAndForget>>>(log, value);
}

/// Must note 0 to 7 in order. A `stream` of 5 stands for one that the kernel makes.
__global__ void in_order(unsigned* log, unsigned stream) {
  cudaStream_t chosen = stream_of(stream);
  if (stream == 5) cudaStreamCreateWithFlags(&chosen, cudaStreamNonBlocking);
  relay<<<1, 1, 0, cudaStreamTailLaunch>>>(log, 6);
  for (unsigned value = 0; value < 6; ++value) relay<<<1, 1, 0, chosen>>>(log, value);
  note<<<1, 1, 0, cudaStreamTailLaunch>>>(log, 7);
  if (stream == 5) cudaStreamDestroy(chosen);
}

/// Counts the threads of a tree in which each launches a grid like its own, `depth` more times.
__global__ void tree(unsigned* total, unsigned depth, unsigned stream) {
  atomicAdd(total, 1);
  if (depth != 0) tree<<<1, blockDim, 0, stream_of(stream)>>>(total, depth - 1, stream);
  if (const cudaError_t code = cudaGetLastError(); code != cudaSuccess) atomicExch(total + 1, code);
}

/// Gives the children that ran, those launched, and the last error twice over and once cleared.
/// Then it spins until `out[5]` is set, if `holds`.
__global__ void flood(unsigned* out, unsigned count, unsigned stream, bool holds) {
  unsigned launched = 0;
  for (unsigned i = 0; i < count; ++i) {
    add_one<<<1, 1, 0, stream_of(stream)>>>(out);
    if (cudaPeekAtLastError() == cudaSuccess) {
      ++launched;
    } else {
      out[2] = cudaPeekAtLastError();
      out[3] = cudaGetLastError();
      out[4] = cudaGetLastError();
    }
  }
  atomicExch_system(out + 1, launched);
  while (holds && atomicAdd_system(out + 5, 0) == 0) {
  }
}

__global__ void shaped(unsigned* out, unsigned blocks, unsigned threads, unsigned shared_bytes) {
  add_one<<<blocks, threads, shared_bytes>>>(out);
  out[1] = cudaGetLastError();
}

__global__ void sum_all(char small, unsigned* out, short medium, trio parts) {
  extern __shared__ unsigned last[];
  last[threadIdx.x] = small + medium + parts.first + parts.second + parts.third + out[1];
  atomicAdd(out, last[threadIdx.x]);
}

__global__ void pass_all(unsigned* out) {
  out[1] = 100'000;
  sum_all<<<dim3{2, 1, 2}, 3, 3 * sizeof(unsigned)>>>(1, out, 20, {300, 4000.0, 5});
}

}  // extern "C"

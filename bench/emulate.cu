// The emulate case's kernels. emulate_baselines.cpp and pocl.cpp hold the same computations.

extern "C" {

__global__ void saxpy(float* y, const float* x, const float* /*unused*/, unsigned n, float a) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

__global__ void matmul(float* c, const float* a, const float* b, unsigned n, float /*unused*/) {
  constexpr unsigned tile = 16;
  __shared__ float left[tile][tile];
  __shared__ float right[tile][tile];
  const unsigned row = blockIdx.y * tile + threadIdx.y;
  const unsigned column = blockIdx.x * tile + threadIdx.x;
  float sum = 0;
  for (unsigned start = 0; start < n; start += tile) {
    left[threadIdx.y][threadIdx.x] = a[row * n + start + threadIdx.x];
    right[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * n + column];
    __syncthreads();
    for (unsigned k = 0; k < tile; ++k) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

// Products are not fused, so that the counts equal the host's.
__global__ void divergent(unsigned* counts, const float* /*unused*/, const float* /*unused*/,
                          unsigned n, float step) {
  const unsigned column = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
  const float real = __fmul_rn(column, step) - 2.0F;
  const float imaginary = __fmul_rn(row, step) - 1.5F;
  float x = 0;
  float y = 0;
  unsigned count = 0;
  for (; count < 256 && __fmul_rn(x, x) + __fmul_rn(y, y) <= 4.0F; ++count) {
    const float next = __fmul_rn(x, x) - __fmul_rn(y, y) + real;
    y = __fmul_rn(x + x, y) + imaginary;
    x = next;
  }
  counts[row * n + column] = count;
}

__global__ void gather(float* to, const float* table, const unsigned* indices, unsigned n,
                       float /*unused*/) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) to[i] = table[indices[i]];
}

__global__ void one_lane(unsigned* result, const float* /*unused*/, const float* /*unused*/,
                         unsigned n, float /*unused*/) {
  unsigned state = 1;
  for (unsigned i = 0; i < n; ++i) {
    state = state * 1664525U + i;
    state ^= state >> 13;
  }
  *result = state;
}

}  // extern "C"

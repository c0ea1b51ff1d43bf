// Kernels that stage global memory in shared memory. Each takes two inputs, an output and a size.

#define KERNEL extern "C" __global__ void

constexpr int tile = 16;

template <bool Ragged>
__device__ void tiled_product(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[tile][tile], b_tile[tile][tile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * tile + y, column = blockIdx.x * tile + x;
  float sum = 0;
#pragma unroll 1
  for (int start = 0; start < n; start += tile) {
    a_tile[y][x] = !Ragged || (row < n && start + x < n) ? a[row * n + start + x] : 0;
    b_tile[y][x] = !Ragged || (column < n && start + y < n) ? b[(start + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < tile; ++k) sum = fmaf(a_tile[y][k], b_tile[k][x], sum);
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}

KERNEL product(const float* a, const float* b, float* c, int n) {
  tiled_product<false>(a, b, c, n);
}

KERNEL ragged_product(const float* __restrict__ a, const float* __restrict__ b, float* c, int n) {
  tiled_product<true>(a, b, c, n);
}

KERNEL reverse(const float4* a, const float4*, float4* c, int n) {
  extern __shared__ float4 staged[];
  for (int i = threadIdx.x; i < n; i += blockDim.x) staged[i] = a[i];
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) c[i] = staged[n - 1 - i];
}

KERNEL transpose(const double* __restrict__ a, const double*, double* c, int n) {
  __shared__ double square[tile][tile + 1];
  const int x = threadIdx.x, y = threadIdx.y;
  for (int i = 0; i < tile; i += 4) square[y + i][x] = a[(y + i) * n + x];
  __syncthreads();
  for (int i = 0; i < tile; i += 4) c[(y + i) * n + x] = square[x][y + i];
}

/// Each thread holds an 8 by 8 part of a 64 by 64 product.
KERNEL blocked_product(const float* a, const float* b, float* c, int n) {
  constexpr int part = 8, side = 64;
  __shared__ float a_column[side], b_row[side];
  const int i = threadIdx.x, x = i % part * part, y = i / part * part;
  float sums[part][part] = {};
#pragma unroll 1
  for (int k = 0; k < n; ++k) {
    a_column[i] = a[i * n + k];
    b_row[i] = b[k * side + i];
    __syncthreads();
    for (int r = 0; r < part; ++r) {
      for (int s = 0; s < part; ++s) sums[r][s] = fmaf(a_column[y + r], b_row[x + s], sums[r][s]);
    }
    __syncthreads();
  }
  for (int r = 0; r < part; ++r) {
    for (int s = 0; s < part; ++s) c[(y + r) * side + x + s] = sums[r][s];
  }
}

// Never run. It makes nvcc write as many kinds of syntax as it can.

#include <cassert>
#include <cstdio>

struct mixed {
  char tag;
  double weight;
  short parts[3];
};

struct __attribute__((packed)) unaligned_pointer {
  char tag;
  int* pointer;
};

__device__ int table[4] = {1, -2, 3};
__device__ int* into_table = table + 1;
__device__ unaligned_pointer packed = {1, table};
__constant__ double scale = -0.1;
__managed__ float managed = 2.5F;
extern __shared__ float dynamic[];

__device__ __noinline__ mixed reweigh(mixed value, int by) {
  value.weight += by;
  return value;
}

__device__ __noinline__ int twice(int n) {
  return 2 * n;
}
__device__ __noinline__ int square(int n) {
  return n * n;
}
__device__ int (*functions[2])(int) = {twice, square};

__global__ void child(int* out) {
  *out = 1;
}

extern "C" __global__ void __launch_bounds__(128, 2)
    everything(char small, mixed value, float4* __restrict__ out, cudaTextureObject_t texture,
               int n) {
  __shared__ int cells[4];
  cells[n] = small;
  assert(n > 0);
  printf("%d\n", n);
  float sum = tex2D<float>(texture, 0.5F, 1) + managed + dynamic[n];
#pragma unroll 1
  for (int i = 0; i < n; ++i) sum += __ldg(out + i).y;
  asm volatile(
      "{ .reg .pred p, q; /* a comment */\n"
      "again: setp.lt.s32 p|q, %0, (1 << 4) - 0x2; @p add.s32 %0, %0, 010; @!q bra again;\n"
      "ld.global.L2::128B.s32 %0, [%1+-4]; }"
      : "+r"(n)
      : "l"(into_table));
  sum += reweigh(value, n).weight * scale + functions[n](n) + *packed.pointer + value.parts[n];
  *out = {sum, static_cast<float>(__shfl_sync(~0U, n, 1) + __syncthreads_count(n) + cells[1])};
#ifdef __CUDACC_RDC__
  child<<<1, 1, 0, cudaStreamTailLaunch>>>(table);
#endif
}

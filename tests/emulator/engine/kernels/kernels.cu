#include <cassert>

#include "tests/emulator/engine/kernels/portable.hpp"

using portable::u32;
using portable::u64;

#define KERNEL extern "C" __global__ void

constexpr u32 whole_warp = ~0U;

__device__ u32 global_index() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}

KERNEL saxpy(float a, const float* x, float* y, u32 n) {
  const u32 i = global_index();
  if (i < n) y[i] = fmaf(a, x[i], y[i]);
}

KERNEL __launch_bounds__(256) matmul(const float* a, const float* b, float* c, int n) {
  constexpr int tile = 16;
  __shared__ float a_tile[tile][tile], b_tile[tile][tile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * tile + y, column = blockIdx.x * tile + x;
  float sum = 0;
  for (int start = 0; start < n; start += tile) {
    a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    b_tile[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < tile; ++k) sum = fmaf(a_tile[y][k], b_tile[k][x], sum);
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}

KERNEL arithmetic(const u64* x, const u64* y, u64* out) {
  const u32 i = global_index();
  portable::arithmetic(x[i], y[i], out + i * portable::results_per_thread);
}

KERNEL wander(char offset, portable::record start, u32* out) {
  out[global_index()] = portable::wander(global_index() + offset, start);
}

KERNEL wrap_around(u32 base, u32 step, u64* out) {
  out[threadIdx.x] = portable::wrap_around(threadIdx.x, base, step);
}

KERNEL library_functions(const float* x, float4* out, double* precise) {
  const u32 i = global_index();
  out[i] = {expf(x[i]), sinf(x[i] * 1e5F), logf(fabsf(x[i]) + 1), tanhf(x[i])};
  precise[i] = pow(fabs(double{x[i]}), 1.5) + cos(x[i] * 1e10);
}

KERNEL coordinates(u32* out) {
  const u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const u32 i = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[i] += i + 1;
}

KERNEL gather(const u32* from, const short2* pairs, int* out) {
  const u32 i = global_index();
  const short2 pair = pairs[from[i]];
  out[i] = pair.x * pair.y;
}

/// Only the last warp of block 0 outlives the first branch, and later blocks keep more.
KERNEL early_exits(const float* x, float* out) {
  if (threadIdx.x < 96 - 32 * blockIdx.x) return;
  __syncthreads();
  out[global_index()] = x[global_index()] * 3 + 1;
}

KERNEL reduce(const int* values, u32 n, int* total) {
  extern __shared__ int partial[];
  __shared__ char before_dynamic;
  before_dynamic = 1;
  partial[threadIdx.x] = global_index() < n ? values[global_index()] : 0;
  for (u32 half = blockDim.x / 2; half >= 32; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x >= 32) return;
  int sum = partial[threadIdx.x];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(whole_warp, sum, step);
  if (threadIdx.x == 0) atomicAdd(total, sum * before_dynamic);
}

KERNEL collectives(u32* out) {
  const u32 i = threadIdx.x;
  out += 10 * i;
  out[0] = __shfl_sync(whole_warp, i, 3, 8);
  out[1] = __shfl_up_sync(whole_warp, i, 2, 16);
  out[2] = __shfl_xor_sync(whole_warp, i, 5);
  out[3] = __ballot_sync(whole_warp, i % 3 == 0);
  out[4] = __all_sync(whole_warp, i < 40) + 2 * __any_sync(whole_warp, i == 40);
  out[5] = __syncthreads_count(i % 4 == 0);
  out[6] = (__syncthreads_and(i < 63) != 0) + 2 * (__syncthreads_or(i == 63) != 0);
  // The two sides meet from different instructions.
  if (i % 2 == 0) {
    asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1;" : "=r"(out[7]) : "r"(i + 100));
    out[8] = __ballot_sync(0x55555555, true);
  } else {
    asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 0x1f, -1;" : "=r"(out[7]) : "r"(i + 200));
  }
  __syncwarp();
  out[9] = __activemask();
}

KERNEL hand_over(u32* out) {
  __shared__ u32 mailbox[32];
  if (threadIdx.x < 32) {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[threadIdx.x] = mailbox[threadIdx.x];
  } else if (threadIdx.x < 64) {
    mailbox[threadIdx.x - 32] = threadIdx.x;
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  }
  __syncthreads();
}

KERNEL atomics(u32* words, unsigned long long* wide, float* real, double* precise) {
  __shared__ u32 count;
  const u32 i = global_index();
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, 1);
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(&words[0], count);
  atomicMax(&words[1], i);
  atomicMin(reinterpret_cast<int*>(&words[2]), -static_cast<int>(i));
  atomicOr(&words[3], 1U << i % 20);
  atomicXor(&words[4], i * i);
  atomicInc(&words[5], 6);
  atomicDec(&words[6], 6);
  atomicAdd(&words[8], atomicExch(&words[7], 1));
  atomicAdd(wide, 1ULL << 33);
  atomicAdd(real, 0.5F);
  atomicAdd(precise, 0.25);
}

KERNEL locked_increment(u32* lock, u32* counter) {
  while (atomicCAS(lock, 0, 1) != 0) continue;
  __threadfence();
  ++*counter;
  __threadfence();
  atomicExch(lock, 0);
}

/// flags[0] says that the kernel has started, and flags[1] opens the gate.
KERNEL gate(volatile u32* flags, u32* data) {
  flags[0] = 1;
  while (flags[1] == 0) __nanosleep(100);
  data[threadIdx.x] += 1;
}

KERNEL wait_for_clock(u64 nanoseconds, long long* cycles) {
  const auto now = [] {
    u64 time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
  };
  const long long first = clock64();
  for (const u64 start = now(); now() - start < nanoseconds;) continue;
  *cycles = clock64() - first;
}

__device__ int primes[6] = {2, 3, 5, 7};
__device__ int* second_prime = primes + 1;
__constant__ float scales[2] = {1.5F, -2};
__device__ u32 launches;

KERNEL variables(float* out) {
  out[threadIdx.x] = primes[threadIdx.x] * scales[threadIdx.x % 2] + *second_prime;
  if (threadIdx.x == 0) ++launches;
}

KERNEL poke(char* bytes, int offset) {
  *reinterpret_cast<int*>(bytes + offset) = 1;
}

KERNEL overrun_shared(int* out, int index) {
  __shared__ int cells[8];
  cells[threadIdx.x + index] = 1;
  __syncthreads();
  *out = cells[0];
}

KERNEL check(u32 limit) {
  assert(threadIdx.x < limit);
}

KERNEL give_up() {
  if (blockIdx.x == 2 && threadIdx.y == 1) __trap();
}

KERNEL deadlock() {
  if (threadIdx.x == 0) {
    __syncwarp();
  } else {
    __syncthreads();
  }
}

KERNEL recurse(u32 n, u32* out) {
  *out = portable::fibonacci(n);
}

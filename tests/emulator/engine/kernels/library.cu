// Kernels that lean on the toolkit's own headers, whose PTX nobody here chose.

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <mma.h>

#include <cstdio>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>

namespace cg = cooperative_groups;

extern "C" __global__ void sort_and_scan(int* values) {
  using sort = cub::BlockRadixSort<int, 64, 2>;
  using scan = cub::BlockScan<int, 64>;
  __shared__ sort::TempStorage sort_room;
  __shared__ scan::TempStorage scan_room;
  int own[]{values[2 * threadIdx.x], values[2 * threadIdx.x + 1]};
  sort{sort_room}.Sort(own);
  scan{scan_room}.InclusiveSum(own, own);
  values[2 * threadIdx.x] = own[0];
  values[2 * threadIdx.x + 1] = own[1];
}

extern "C" __global__ void group_sums(const int4* in, int* out) {
  __shared__ int4 staged[16];
  const cg::thread_block block = cg::this_thread_block();
  cg::memcpy_async(block, staged, in, sizeof staged);
  cg::wait(block);
  const int value = reinterpret_cast<const int*>(staged)[63 - threadIdx.x];
  out[threadIdx.x] = cg::reduce(cg::tiled_partition<8>(block), value, cg::plus<int>{});
  if (threadIdx.x % 3 == 0)
    out[64 + threadIdx.x] = cg::reduce(cg::coalesced_threads(), value, cg::plus<int>{});
  out[128 + threadIdx.x] = cg::reduce(cg::tiled_partition<64>(block), value, cg::plus<int>{});
}

/// A is 32x16 by rows, B is 16x8 by columns, and the sum is 32x8 by columns.
extern "C" __global__ void warp_product(const half* a, const half* b, float* sum) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 32, 8, 16, half, row_major> left;
  fragment<matrix_b, 32, 8, 16, half, col_major> right;
  fragment<accumulator, 32, 8, 16, float> total;
  load_matrix_sync(left, a, 16);
  load_matrix_sync(right, b, 16);
  load_matrix_sync(total, sum, 32, mem_col_major);
  mma_sync(total, left, right, total);
  store_matrix_sync(sum, total, 32, mem_col_major);
}

extern "C" __global__ void greet(int* counts) {
  counts[threadIdx.x] = printf("%s %u: %c %.1f %lld\n", "thread", threadIdx.x, 'a' + threadIdx.x,
                               0.5F * threadIdx.x, -1LL << 40);
}

extern "C" __global__ void make_cells(int** cells) {
  cells[threadIdx.x] = new int(threadIdx.x);
}

extern "C" __global__ void read_cell(int** cells, int index, int* out) {
  *out = cells[0][index];
}

extern "C" __global__ void take_cells(int** cells, int* out) {
  out[threadIdx.x] = *cells[threadIdx.x];
  delete cells[threadIdx.x];
}

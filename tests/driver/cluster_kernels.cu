// Kernels that need clusters.

#include <cooperative_groups.h>

namespace cg = cooperative_groups;

namespace {

__device__ unsigned block_number() {
  return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

__device__ unsigned digits(dim3 value) {
  return value.x * 100 + value.y * 10 + value.z;
}

}  // namespace

extern "C" {

/// Gives each block the next rank's block number, and the count of the cluster's threads.
__global__ void exchange(unsigned* out) {
  __shared__ unsigned words[2];
  const cg::cluster_group cluster = cg::this_cluster();
  if (threadIdx.x == 0) {
    words[0] = block_number();
    words[1] = 0;
  }
  cluster.sync();
  for (unsigned i = 0; i < cluster.num_blocks(); ++i)
    atomicAdd(cluster.map_shared_rank(words + 1, (threadIdx.x + i) % cluster.num_blocks()), 1);
  const unsigned next =
      *cluster.map_shared_rank(words, (cluster.block_rank() + 1) % cluster.num_blocks());
  cluster.sync();
  if (threadIdx.x != 0) return;
  out[2 * block_number()] = next;
  out[2 * block_number() + 1] = words[1];
}

__global__ void locate(unsigned* out) {
  out += 6 * block_number();
  out[0] = digits(__clusterIdx());
  out[1] = digits(__clusterGridDimInClusters());
  out[2] = digits(__clusterRelativeBlockIdx());
  out[3] = digits(__clusterDim());
  out[4] = __clusterRelativeBlockRank() * 100 + __clusterSizeInBlocks();
  out[5] = __clusterDimIsSpecified();
}

/// The forms that name shared::cluster, and a barrier in two halves.
__global__ void __cluster_dims__(2, 1, 1) pair(unsigned* out) {
  __shared__ unsigned word;
  const unsigned other = __clusterRelativeBlockRank() ^ 1;
  unsigned remote = 0;
  unsigned rank = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(remote)
      : "r"(static_cast<unsigned>(__cvta_generic_to_shared(&word))), "r"(other));
  asm("getctarank.shared::cluster.u32 %0, %1;" : "=r"(rank) : "r"(remote));
  cg::this_cluster().sync();
  asm volatile("st.shared::cluster.u32 [%0], %1;" ::"r"(remote), "r"(10 * blockIdx.x) : "memory");
  asm volatile("red.shared::cluster.add.u32 [%0], %1;" ::"r"(remote), "r"(rank) : "memory");
  __cluster_barrier_arrive();
  const void* generic = __cluster_map_shared_rank(&word, other);
  const unsigned kinds = 2 * __isCtaShared(generic) + __isClusterShared(generic);
  __cluster_barrier_wait();
  out[blockIdx.x] = 100 * kinds + word;
}

__global__ void __cluster_dims__() any_cluster(unsigned* out) {
  *out = __clusterSizeInBlocks();
}

__global__ void __launch_bounds__(64, 1, 2) at_most_two(unsigned* out) {
  *out = __clusterSizeInBlocks();
}

/// Each value of `which` is one that CUDA leaves undefined.
__global__ void __cluster_dims__(2, 1, 1) misuse(unsigned* out, unsigned which) {
  __shared__ unsigned word;
  const cg::cluster_group cluster = cg::this_cluster();
  if (which == 0) *out = *cluster.map_shared_rank(&word, cluster.block_rank() ^ 1);
  cluster.sync();
  if (which == 1) *out = *cluster.map_shared_rank(&word, cluster.block_rank() ^ 1);
  if (which == 2) *out = *cluster.map_shared_rank(&word, which);
  if (which == 3) __cluster_barrier_wait();
  for (unsigned i = 3; which == 4 && i <= which; ++i) __cluster_barrier_arrive();
}

}  // extern "C"

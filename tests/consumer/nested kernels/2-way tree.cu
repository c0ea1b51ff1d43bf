// Its path is awkward on purpose.
#include <gantry/nest.cuh>

#include "depth.cuh"

extern "C" __global__ void count_nodes(gantry::nest nest, unsigned* nodes) {
  atomicAdd(nodes, 1);
  if (gantry::depth(nest) == tree_depth) return;
  gantry::spawn(nest, count_nodes, {}, nodes);
  gantry::spawn(nest, count_nodes, {}, nodes);
}

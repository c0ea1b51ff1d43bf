#pragma once

#include <array>
#include <vector>

#include "tests/driver/workbench.hpp"

namespace gantry::testing {

using node_list = std::vector<CUgraphNode>;

inline CUgraph make_graph() {
  CUgraph made = nullptr;
  ok(cuGraphCreate(&made, 0));
  return made;
}

inline CUgraphExec instantiate(CUgraph source) {
  CUgraphExec made = nullptr;
  ok(cuGraphInstantiateWithFlags(&made, source, 0));
  return made;
}

/// Launches it and waits.
inline CUresult run(CUgraphExec exec, CUstream stream) {
  ok(cuGraphLaunch(exec, stream));
  return cuStreamSynchronize(stream);
}

inline node_list nodes_of(CUgraph graph) {
  std::size_t count = 0;
  ok(cuGraphGetNodes(graph, nullptr, &count));
  node_list nodes(count);
  if (count != 0) ok(cuGraphGetNodes(graph, nodes.data(), &count));
  return nodes;
}

/// A node's parameters for one thread of a kernel that takes a pointer, and perhaps a word.
class kernel_call : public CUDA_KERNEL_NODE_PARAMS {
 public:
  kernel_call(CUfunction kernel, CUdeviceptr to, unsigned word = 0)
      : CUDA_KERNEL_NODE_PARAMS{kernel, 1, 1, 1, 1, 1, 1}, to_{to}, word_{word} {
    kernelParams = pointers_.data();
  }
  kernel_call(CUfunction kernel, const unsigned* to, unsigned word = 0)
      : kernel_call{kernel, address_of(to), word} {}
  kernel_call(const kernel_call&) = delete;
  kernel_call& operator=(const kernel_call&) = delete;

 private:
  CUdeviceptr to_;
  unsigned word_;
  std::array<void*, 2> pointers_{&to_, &word_};
};

inline CUDA_MEMCPY3D unified_copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes = 4) {
  return {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
          .srcDevice = from,
          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
          .dstDevice = to,
          .WidthInBytes = bytes,
          .Height = 1,
          .Depth = 1};
}

inline CUDA_MEMSET_NODE_PARAMS word_fill(CUdeviceptr to, unsigned value, std::size_t words = 1) {
  return {.dst = to, .value = value, .elementSize = 4, .width = words, .height = 1};
}

inline CUcontext current_context() {
  CUcontext current = nullptr;
  ok(cuCtxGetCurrent(&current));
  return current;
}

inline CUresult try_add(CUgraphNode* node, CUgraph to, const CUDA_KERNEL_NODE_PARAMS& work,
                        const node_list& after) {
  return cuGraphAddKernelNode(node, to, after.data(), after.size(), &work);
}

inline CUresult try_add(CUgraphNode* node, CUgraph to, const CUDA_MEMCPY3D& work,
                        const node_list& after) {
  return cuGraphAddMemcpyNode(node, to, after.data(), after.size(), &work, current_context());
}

inline CUresult try_add(CUgraphNode* node, CUgraph to, const CUDA_MEMSET_NODE_PARAMS& work,
                        const node_list& after) {
  return cuGraphAddMemsetNode(node, to, after.data(), after.size(), &work, current_context());
}

inline CUresult try_add(CUgraphNode* node, CUgraph to, CUgraph child, const node_list& after) {
  return cuGraphAddChildGraphNode(node, to, after.data(), after.size(), child);
}

template <class Work>
CUresult try_add(CUgraph to, const Work& work, const node_list& after = {}) {
  CUgraphNode made = nullptr;
  return try_add(&made, to, work, after);
}

template <class Work>
CUgraphNode add(CUgraph to, const Work& work, const node_list& after = {}) {
  CUgraphNode made = nullptr;
  ok(try_add(&made, to, work, after));
  return made;
}

inline CUresult update(CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& work) {
  return cuGraphExecKernelNodeSetParams(exec, node, &work);
}

inline CUresult update(CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D& work) {
  return cuGraphExecMemcpyNodeSetParams(exec, node, &work, current_context());
}

inline CUresult update(CUgraphExec exec, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS& work) {
  return cuGraphExecMemsetNodeSetParams(exec, node, &work, current_context());
}

inline CUstreamCaptureStatus capture_status(CUstream stream) {
  CUstreamCaptureStatus status{};
  ok(cuStreamIsCapturing(stream, &status));
  return status;
}

inline CUgraph end_capture(CUstream stream) {
  CUgraph captured = nullptr;
  ok(cuStreamEndCapture(stream, &captured));
  return captured;
}

/// Makes `waiter` follow all that `source` has been given.
inline void follow(CUstream waiter, CUstream source, CUevent through) {
  ok(cuEventRecord(through, source));
  ok(cuStreamWaitEvent(waiter, through, 0));
}

}  // namespace gantry::testing

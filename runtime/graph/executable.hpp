#pragma once

#include <vector>

#include "runtime/graph/plan.hpp"
#include "runtime/telemetry/counters.hpp"

namespace gantry::detail {

/// The private stream in which foreign calls are captured, created on first use.
class capture_stream {
 public:
  explicit capture_stream(device_state& device) noexcept : device_{device} {}
  capture_stream(const capture_stream&) = delete;
  capture_stream& operator=(const capture_stream&) = delete;
  ~capture_stream();

  /// What `function` enqueues, as a graph that is the caller's. Null if that fails in any way.
  CUgraph capture(foreign_call& function, const relocations& moved) noexcept;

 private:
  device_state& device_;
  CUstream stream_ = nullptr;
};

/// A graph exec, with the plan that it now stands for. One thread uses it at a time, with the
/// context current. The cache holds a reference, and so does each launch that is in flight.
class executable final : public counted {
 public:
  explicit executable(device_state& device) noexcept : device_{device} {}

  /// Each gives the reason for a failure, after which the object must be dropped, or null.
  counters::reason build(const plan& wanted, capture_stream& calls);
  /// `wanted` must have the same structure.
  counters::reason patch(plan& wanted, capture_stream& calls, counters& counts);

  [[nodiscard]] CUresult launch(CUstream stream) const noexcept {
    return device_.api.graph_launch(exec_, stream);
  }

  [[nodiscard]] const plan& contents() const noexcept { return plan_; }

 private:
  ~executable() override;

  device_state& device_;
  plan plan_;
  /// An update names a node of the source graph, so that is kept.
  CUgraph graph_ = nullptr;
  CUgraphExec exec_ = nullptr;
  std::vector<CUgraphNode> nodes_;
  /// So that no module is unloaded, and no address of a kernel reused, under the exec.
  std::vector<ref<counted>> kernels_;
};

}  // namespace gantry::detail

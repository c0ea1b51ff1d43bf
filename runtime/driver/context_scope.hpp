#pragma once

#include "runtime/driver/table.hpp"

namespace gantry::detail {

/// Makes a context current until the end of a scope, which must not span a wait: a fiber may come
/// back on another thread.
class context_scope {
 public:
  context_scope(const driver& api, CUcontext context) noexcept
      : api_{api}, status_{api.context_push(context)} {}
  context_scope(const context_scope&) = delete;
  context_scope& operator=(const context_scope&) = delete;
  ~context_scope() {
    CUcontext ours = nullptr;
    // The caller's own context must come back, so a passing failure gets a second try.
    if (status_ == CUDA_SUCCESS && api_.context_pop(&ours) != CUDA_SUCCESS) api_.context_pop(&ours);
  }

  [[nodiscard]] CUresult status() const noexcept { return status_; }

 private:
  const driver& api_;
  CUresult status_;
};

}  // namespace gantry::detail

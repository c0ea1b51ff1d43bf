#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string_view>
#include <vector>

#include <gantry/device.hpp>

#include "runtime/driver/context_scope.hpp"
#include "runtime/driver/failure.hpp"
#include "runtime/driver/service_thread.hpp"
#include "runtime/resources/launch_pool.hpp"

namespace gantry::detail {

struct device_abilities {
  bool cooperative_launch;
  bool cluster_launch;
  int threads_per_multiprocessor;
};

/// One device of one driver. It is never destroyed, so handles can die in any order. Thread-safe.
class device_state {
 public:
  /// Throws no_device for an ordinal out of range.
  static device_state& open(const driver& api, int ordinal);

  /// Only for open().
  device_state(const driver& table, int ordinal);

  const driver& api;
  const device_properties properties;
  const device_abilities abilities;
  launch_pool launches{*this};

  [[nodiscard]] CUcontext context() const noexcept { return context_; }

  /// Null while the device is healthy.
  [[nodiscard]] failure_ptr loss() const noexcept { return is_lost() ? loss_ : nullptr; }
  [[nodiscard]] bool is_lost() const noexcept { return lost_.load(std::memory_order_acquire); }

  /// Records the first fault, and returns that one.
  failure_ptr declare_lost(CUresult result, std::string_view circumstances);

  /// The failure that `result` stands for. A sticky one declares the device lost.
  failure_ptr explain(CUresult result, std::string_view action);
  /// For a call that also involves another context, whose fault is no reason to give this one up.
  [[nodiscard]] bool is_anothers_fault(CUresult result) const noexcept {
    return is_sticky(result) && !is_sticky(api.stream_query(CU_STREAM_LEGACY));
  }
  /// As explain, but never a loss.
  [[nodiscard]] failure_ptr explain_plainly(CUresult result, std::string_view action) const;
  /// Throws what explain gives, unless `result` is a success.
  void check(CUresult result, std::string_view action);

  /// Runs a call that may block on the device's own thread, with the context current.
  void defer(std::function<CUresult()> release) noexcept;
  /// The same exactly once. It is told whether the context could be made current.
  void run_blocking(std::function<void(CUresult)> call);
  /// Drops something of the user's there, since its destructor may block too.
  void release_later(std::shared_ptr<const void> owner) noexcept;

  /// Whether the caller is on that thread, of any device.
  static bool is_a_devices_thread() noexcept;

  /// Gives memory that is free but unreturned back to the driver, then calls `done` there.
  void reclaim(std::function<void()> done);
  void reclaim_and_wait();

  /// For reclaim. A pool must be removed on the device's thread, before it is destroyed.
  void add_pool(CUmemoryPool pool);
  void remove_pool(CUmemoryPool pool);

 private:
  CUcontext context_ = nullptr;
  std::atomic<bool> lost_{false};
  std::mutex mutex_;
  failure_ptr loss_;
  std::vector<CUmemoryPool> pools_;
  service_thread* releaser_ = nullptr;
};

/// For calls on a user's thread: makes the device's context current, or throws why it cannot be.
class device_scope : context_scope {
 public:
  explicit device_scope(device_state& device);

 private:
  static const driver& usable(device_state& device);
};

}  // namespace gantry::detail

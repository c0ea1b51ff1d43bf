#pragma once

#include <cuda.h>

#include <cstddef>
#include <functional>
#include <list>
#include <mutex>

namespace gantry::detail {

struct driver;

/// Shares a context's pool of pending device-side launches between nested launches, first come
/// first served. Thread-safe.
class launch_pool {
 public:
  /// One launch's share, from when it asks until it is destroyed.
  class claim {
   public:
    /// The pool is grown to `least_capacity` too, if that is larger.
    claim(launch_pool& pool, std::size_t slots, std::size_t least_capacity) noexcept;
    claim(const claim&) = delete;
    claim& operator=(const claim&) = delete;
    ~claim();

    /// Whether it has its slots. If not, `granted` is called once it has, on any thread.
    bool ask(std::function<void()> granted);

    /// Once it has them: whether the driver's pool must grow first. No other claim is granted then.
    [[nodiscard]] bool must_grow() const noexcept { return must_grow_; }
    /// May wait for the device. Needs the context to be current.
    CUresult grow(const driver& api);

   private:
    friend launch_pool;
    enum class state : unsigned char { fresh, waiting, granted };

    launch_pool& pool_;
    const std::size_t slots_;
    const std::size_t least_capacity_;
    state state_ = state::fresh;
    bool must_grow_ = false;
    std::list<claim*>::iterator place_;
    std::function<void()> granted_;
  };

 private:
  /// Unlocks, since what it calls may come back here.
  void grant_waiting(std::unique_lock<std::mutex> lock);
  bool try_grant(claim& next) noexcept;

  std::mutex mutex_;
  /// What the driver gave, and the most that it has been asked for.
  std::size_t capacity_ = 0;
  std::size_t asked_ = 0;
  std::size_t in_use_ = 0;
  bool growing_ = false;
  std::list<claim*> waiting_;
};

}  // namespace gantry::detail

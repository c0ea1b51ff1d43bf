#pragma once

#include <boost/fiber/condition_variable.hpp>
#include <boost/fiber/operations.hpp>

#include <mutex>

#include <gantry/future.hpp>

namespace gantry {

namespace detail {

class sleeping_fiber final : public waiter {
 public:
  void sleep() {
    std::unique_lock lock{mutex_};
    woken_.wait(lock, [&] { return is_woken_; });
  }

 private:
  void wake() noexcept override {
    const std::scoped_lock lock{mutex_};  // Held throughout: the sleeper destroys this object.
    is_woken_ = true;
    woken_.notify_one();
  }

  // Not a fiber's mutex, which could switch fibers in the middle of waking others.
  std::mutex mutex_;
  boost::fibers::condition_variable_any woken_;
  bool is_woken_ = false;
};

}  // namespace detail

namespace this_fiber {

/// As future::get, but suspends only the calling Boost fiber. Under a work-stealing scheduler it
/// may return on another thread.
template <class T>
T get(const future<T>& awaited) {
  const detail::outcome<T>& state = detail::access::state(awaited);
  if (!state.goal.ready()) {
    detail::require_may_block();
    detail::brief_poll poll{state.goal};
    while (poll.next()) boost::this_fiber::yield();
    detail::sleeping_fiber sleeper;
    if (state.goal.subscribe(sleeper)) sleeper.sleep();
  }
  return state.take();
}

}  // namespace this_fiber
}  // namespace gantry

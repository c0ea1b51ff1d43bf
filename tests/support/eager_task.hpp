#pragma once

#include <coroutine>
#include <exception>
#include <future>
#include <utility>

namespace gantry::testing {

/// The least that a coroutine type can be. It starts at once, and owns its frame.
class eager_task {
 public:
  struct promise_type {
    struct announce : std::suspend_always {
      static void await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        std::promise<void> ended = std::move(self.promise().ended);
        ended.set_value();
      }
    };

    eager_task get_return_object() { return eager_task{*this}; }
    static std::suspend_never initial_suspend() noexcept { return {}; }
    static announce final_suspend() noexcept { return {}; }
    static void return_void() noexcept {}
    static void unhandled_exception() noexcept { std::terminate(); }

    std::promise<void> ended;
  };

  eager_task(eager_task&& other) noexcept
      : frame_{std::exchange(other.frame_, {})}, ended_{std::move(other.ended_)} {}
  eager_task& operator=(eager_task&&) = delete;
  ~eager_task() {
    if (frame_) frame_.destroy();
  }

  void join() { ended_.get(); }

 private:
  explicit eager_task(promise_type& promise)
      : frame_{std::coroutine_handle<promise_type>::from_promise(promise)},
        ended_{promise.ended.get_future()} {}

  std::coroutine_handle<> frame_;
  std::future<void> ended_;
};

}  // namespace gantry::testing

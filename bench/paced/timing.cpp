#include "bench/paced/timing.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

namespace gantry::paced {
namespace {

// Published for an RTX 5090 by the authors of cutile-rs: 3.4 us for a launch in a chain, and
// 7.6 us for a launch and a synchronisation.
constexpr nanoseconds call_cost = 3400;
constexpr nanoseconds latency_cost = 4200;

nanoseconds now() noexcept {
  return std::chrono::steady_clock::now().time_since_epoch().count();
}

class host_thread {
 public:
  host_thread() {
    std::thread{[this] { run(); }}.detach();
  }

  void add(nanoseconds due, CUhostFn function, void* data) {
    {
      const std::scoped_lock lock{mutex_};
      calls_.emplace(due, std::pair{function, data});
    }
    added_.notify_one();
  }

 private:
  void run() {
    constexpr nanoseconds timer_slack = 100'000;
    std::unique_lock lock{mutex_};
    while (true) {
      added_.wait(lock, [&] { return !calls_.empty(); });
      const nanoseconds due = calls_.begin()->first;
      if (const nanoseconds left = due - now(); left > timer_slack) {
        added_.wait_for(lock, std::chrono::nanoseconds{left - timer_slack});
        continue;
      }
      const auto [function, data] = calls_.extract(calls_.begin()).mapped();
      lock.unlock();
      while (now() < due) {
      }
      function(data);
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable added_;
  std::multimap<nanoseconds, std::pair<CUhostFn, void*>> calls_;
};

}  // namespace

bool due_time::has_passed() const noexcept {
  const nanoseconds due = at.load(std::memory_order_relaxed);
  return due == 0 || now() >= due;
}

void spend(nanoseconds time) noexcept {
  const nanoseconds end = now() + (costs_charged.load(std::memory_order_relaxed) ? time : 0);
  while (now() < end) {
  }
}

void charge(due_time& stream, nanoseconds duration) noexcept {
  const bool charged = costs_charged.load(std::memory_order_relaxed);
  const nanoseconds returns = now() + (charged ? call_cost : 0);
  const nanoseconds latency = charged ? latency_cost : 0;
  const nanoseconds starts = std::max(stream.at.load(std::memory_order_relaxed), returns + latency);
  stream.at.store(starts + duration, std::memory_order_relaxed);
  while (now() < returns) {
  }
}

void call_when_done(const due_time& stream, CUhostFn function, void* data) {
  static auto* const thread = new host_thread;  // Its thread outlives static destructors.
  thread->add(stream.at.load(std::memory_order_relaxed), function, data);
}

}  // namespace gantry::paced

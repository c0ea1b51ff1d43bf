#pragma once

#include <atomic>
#include <thread>

#include "runtime/operations/operation.hpp"

namespace gantry::detail {

/// A job's operations that are not yet issued, from one producer to one consumer at a time.
///
/// Invariant: the tail is null exactly when the consumer has let go of the chain. The push that
/// finds it so starts a new chain, which the producer must announce. So no push goes unseen, and an
/// idle job holds no node.
class operation_queue {
 public:
  /// True if `op` starts a new chain.
  [[nodiscard]] bool push(operation* op) noexcept {
    operation* previous = tail_.exchange(op, std::memory_order_acq_rel);
    if (previous) previous->next.store(op, std::memory_order_release);
    return previous == nullptr;
  }

  /// What follows `head`. After this the producer will not touch `head`, which is the caller's.
  operation* step(operation* head) noexcept {
    operation* rest = head->next.load(std::memory_order_acquire);
    if (!rest) {
      operation* last = head;
      if (tail_.compare_exchange_strong(last, nullptr, std::memory_order_acq_rel)) return nullptr;
      // The producer is between its two steps.
      while (!(rest = head->next.load(std::memory_order_acquire))) std::this_thread::yield();
    }
    return rest;
  }

  void discard(operation* head) noexcept {
    while (head) std::exchange(head, step(head))->destroy();
  }

 private:
  std::atomic<operation*> tail_{nullptr};
};

/// The line between what is issued and what can still be dropped. The issuer claims each position
/// before it calls the driver, so a cancel on another thread knows exactly where it cut.
class issue_gate {
 public:
  /// False once closed. Only one thread claims at a time.
  [[nodiscard]] bool claim(position at) noexcept {
    position seen = claimed_.load(std::memory_order_relaxed);
    return !(seen & closed) && claimed_.compare_exchange_strong(seen, at);
  }

  /// Returns the first position that will never be claimed.
  position close() noexcept { return (claimed_.fetch_or(closed) & ~closed) + 1; }

 private:
  static constexpr position closed = position{1} << 63;

  std::atomic<position> claimed_{0};
};

}  // namespace gantry::detail

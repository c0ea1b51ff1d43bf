#include "runtime/scheduler/timeline.hpp"

#include <algorithm>

namespace gantry::detail {

void waiter_list::wake_in_turn() noexcept {
  thread_local constinit waiter_list* outer = nullptr;
  const bool nested = outer != nullptr;
  if (!nested) outer = this;
  while (waiter* next = front_) {
    erase(*next);
    if (nested) {
      outer->push_back(*next);
    } else {
      next->wake();
    }
  }
  if (!nested) outer = nullptr;
}

failure_ptr timeline::cause(position at, stage which) const {
  if (succeeded(at, which)) return nullptr;
  const std::scoped_lock lock{mutex_};
  if (succeeded(at, which)) return nullptr;
  if (which == stage::settled) return abandoned_;
  const auto oldest =
      std::ranges::find_if(cuts_, [&](const cut& each) { return each.first <= at; });
  return oldest == cuts_.end() ? nullptr : oldest->why;
}

void timeline::advance(stage which, position through, waiter_list& woken) noexcept {
  const std::scoped_lock lock{mutex_};
  track& moved = track_of(which);
  through = std::min(through, moved.failed_from.load(std::memory_order_relaxed) - 1);
  if (through <= moved.reached.load(std::memory_order_relaxed)) return;
  moved.reached.store(through, std::memory_order_release);
  collect(moved, woken);
}

void timeline::fail(position first, const failure_ptr& why, waiter_list& woken) {
  const std::scoped_lock lock{mutex_};
  first = std::max(first, reached(stage::done) + 1);
  if (!cuts_.empty() && cuts_.back().first <= first) return;
  cuts_.push_back({first, why});
  for (const stage which : {stage::issued, stage::done}) {
    track_of(which).failed_from.store(first, std::memory_order_release);
    collect(track_of(which), woken);
  }
}

void timeline::abandon(const failure_ptr& why, waiter_list& woken) noexcept {
  const std::scoped_lock lock{mutex_};
  if (abandoned_) return;
  abandoned_ = why;
  track& settling = track_of(stage::settled);
  settling.failed_from.store(reached(stage::settled) + 1, std::memory_order_release);
  collect(settling, woken);
}

void timeline::end_single_event(const failure_ptr& why) {
  waiter_list woken;
  if (why) {
    fail(1, why, woken);
  } else {
    advance(stage::done, 1, woken);
  }
  woken.wake_all();
}

bool timeline::subscribe(waiter& sleeper, position at, stage which) noexcept {
  const std::scoped_lock lock{mutex_};
  if (ended(at, which)) return false;
  sleeper.position_ = at;
  sleeper.subscribed_ = true;
  track_of(which).waiters.insert_sorted(sleeper);
  return true;
}

bool timeline::unsubscribe(waiter& sleeper, stage which) noexcept {
  const std::scoped_lock lock{mutex_};
  if (!std::exchange(sleeper.subscribed_, false)) return false;
  track_of(which).waiters.erase(sleeper);
  return true;
}

void timeline::collect(track& from, waiter_list& woken) noexcept {
  const auto move = [&](waiter& sleeper) {
    from.waiters.erase(sleeper);
    sleeper.subscribed_ = false;
    woken.push_back(sleeper);
  };
  waiter_list& waiting = from.waiters;
  while (waiting.front() && waiting.front()->position_ <= from.reached) move(*waiting.front());

  // The failed ones are at the back, and are woken in order too.
  waiter* first_failed = nullptr;
  for (waiter* each = waiting.back(); each && each->position_ >= from.failed_from;
       each = each->previous_) {
    first_failed = each;
  }
  while (first_failed) move(*std::exchange(first_failed, first_failed->next_));
}

}  // namespace gantry::detail

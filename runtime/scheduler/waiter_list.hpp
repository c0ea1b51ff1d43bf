#pragma once

#include <gantry/detail/milestone.hpp>

namespace gantry::detail {

/// Waiters, linked through themselves.
class waiter_list {
 public:
  [[nodiscard]] waiter* front() const noexcept { return front_; }
  [[nodiscard]] waiter* back() const noexcept { return back_; }

  void push_back(waiter& item) noexcept { insert_after(back_, item); }

  /// Keeps the list ordered by position. Waits come in runs, so it looks from the latest one.
  void insert_sorted(waiter& item) noexcept {
    waiter* before = latest_ && back_->position_ > item.position_ ? latest_ : back_;
    if (front_ && item.position_ <= front_->position_ && item.position_ < back_->position_)
      before = nullptr;
    while (before && before->next_ && before->next_->position_ <= item.position_)
      before = before->next_;
    while (before && before->position_ > item.position_) before = before->previous_;
    insert_after(before, item);
    latest_ = &item;
  }

  void erase(waiter& item) noexcept {
    if (latest_ == &item) latest_ = item.next_;
    (item.previous_ ? item.previous_->next_ : front_) = item.next_;
    (item.next_ ? item.next_->previous_ : back_) = item.previous_;
  }

  /// Empties the list. No lock may be held. Waking one can end other timelines; their waiters join
  /// the same loop, so a long chain of dependent jobs needs no deep stack.
  void wake_all() noexcept {
    if (front_) wake_in_turn();
  }

 private:
  void insert_after(waiter* before, waiter& item) noexcept {
    item.previous_ = before;
    item.next_ = before ? before->next_ : front_;
    (item.previous_ ? item.previous_->next_ : front_) = &item;
    (item.next_ ? item.next_->previous_ : back_) = &item;
  }

  void wake_in_turn() noexcept;

  waiter* front_ = nullptr;
  waiter* back_ = nullptr;
  waiter* latest_ = nullptr;
};

}  // namespace gantry::detail

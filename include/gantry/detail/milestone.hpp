#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <utility>

#include <gantry/detail/counted.hpp>

namespace gantry::detail {

class timeline;

/// Operations are numbered from 1 within their job. Position 0 is reached from the start.
using position = std::uint64_t;

/// How far an operation has come. It is settled once it is done, or dropped and off the device.
enum class stage : unsigned char { issued, done, settled };

class waiter;

/// A waiter's place in a list. As friends of waiter itself, the lists could reach its destructor,
/// and -Wnon-virtual-dtor would warn.
class waiter_links {
  friend class waiter_list;
  friend class timeline;

  waiter* previous_ = nullptr;
  waiter* next_ = nullptr;
  position position_ = 0;
  bool subscribed_ = false;
};

/// Something to wake once. It must live until it has been woken or unsubscribed.
class waiter : public waiter_links {
 public:
  /// Runs on whichever thread saw the milestone end, with no lock held. It must not block, and
  /// must hand user code to another thread.
  virtual void wake() noexcept = 0;

 protected:
  waiter() = default;
  ~waiter() = default;
};

/// A point on a timeline: the untyped inside of a future. While one exists, its operation gets an
/// event of its own, so that waiting for it never means waiting for later work.
class milestone {
 public:
  milestone() = default;
  milestone(timeline& line, position at, stage wanted) noexcept;
  milestone(const milestone& other) noexcept;
  milestone(milestone&& other) noexcept
      : line_{std::exchange(other.line_, nullptr)}, at_{other.at_}, stage_{other.stage_} {}
  milestone& operator=(milestone other) noexcept {
    std::swap(line_, other.line_);
    std::swap(at_, other.at_);
    std::swap(stage_, other.stage_);
    return *this;
  }
  ~milestone() {
    if (line_) let_go();
  }

  explicit operator bool() const noexcept { return line_ != nullptr; }

  /// Throws if there is no timeline, or none that can advance in this process.
  void require_usable() const;
  [[nodiscard]] bool ready() const;
  /// Null after success. Only meaningful once ready.
  [[nodiscard]] std::exception_ptr error() const;
  /// Blocks the thread, and returns whether it is ready.
  bool wait_for(std::chrono::nanoseconds timeout) const;
  void wait() const { wait_for(std::chrono::nanoseconds::max()); }

  /// False if it has ended already, and then `sleeper` will not be woken.
  [[nodiscard]] bool subscribe(waiter& sleeper) const noexcept;
  /// False if `sleeper` is not subscribed, which includes being on the way to be woken.
  [[nodiscard]] bool unsubscribe(waiter& sleeper) const noexcept;

  [[nodiscard]] timeline& line() const noexcept { return *line_; }
  [[nodiscard]] position at() const noexcept { return at_; }
  [[nodiscard]] stage wanted() const noexcept { return stage_; }

 private:
  void let_go() noexcept;

  timeline* line_ = nullptr;
  position at_ = 0;
  stage stage_ = stage::done;
};

/// The short time for which a waiter helps its job along and polls, before it asks to be woken.
class brief_poll {
 public:
  /// With `keep_on` false it helps once and does not poll. Throws as require_usable does.
  explicit brief_poll(const milestone& goal, bool keep_on = true);

  /// One poll. True while the goal is not ready and another poll is worth its cost.
  bool next() noexcept;

 private:
  const milestone& goal_;
  bool keep_on_;
  std::chrono::steady_clock::time_point end_{};
};

/// User code that a wait resumes when it has no executor of its own.
class completion : public counted {
 public:
  virtual void run() = 0;
};

/// Runs `work` on the completion thread.
void post_completion(ref<completion> work) noexcept;

/// Throws would_deadlock on the completion thread, and inside job::call.
void require_may_block();

/// The error of a wait that was cancelled.
std::exception_ptr wait_cancelled();

}  // namespace gantry::detail

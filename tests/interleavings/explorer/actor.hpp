#pragma once

#include <utility>

namespace gantry::interleavings {

/// Whose code is running. The hooks act only for the subject, which is the code being explored.
enum class actor { explorer, set_up, subject };

inline actor acting = actor::explorer;

/// Threads switch only while the explorer acts, so one variable serves them all.
class acting_as {
 public:
  explicit acting_as(actor who) noexcept : before_{std::exchange(acting, who)} {}
  acting_as(const acting_as&) = delete;
  acting_as& operator=(const acting_as&) = delete;
  ~acting_as() { acting = before_; }

 private:
  actor before_;
};

}  // namespace gantry::interleavings

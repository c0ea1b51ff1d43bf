#pragma once

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>

#include <chrono>
#include <optional>

#include <gantry/options.hpp>

namespace gantry::detail {

using time_point = std::chrono::steady_clock::time_point;

/// Which of the executor's streams.
enum class lane_index : unsigned {};

/// A job as the scheduling decisions see it.
struct ticket {
  enum class queued : unsigned char { nowhere, for_admission, for_lane, for_turn };

  ticket(priority rank, std::optional<time_point> due) noexcept : level{rank}, deadline{due} {}

  const priority level;
  const std::optional<time_point> deadline;

  queued place = queued::nowhere;
  /// It counts towards the bound on live jobs.
  bool admitted = false;
  /// It has an operation that could be issued now.
  bool runnable = false;
  /// A thread is issuing its operations.
  bool in_turn = false;
  std::optional<lane_index> lane;
  unsigned in_flight = 0;
  /// Saturates at the window.
  unsigned issued_in_lease = 0;

  boost::intrusive::list_member_hook<> by_arrival;
  boost::intrusive::set_member_hook<> by_urgency;
  boost::intrusive::set_member_hook<> by_expiry;
};

struct earlier_deadline {
  bool operator()(const ticket& a, const ticket& b) const noexcept {
    return *a.deadline < *b.deadline;
  }
};

template <boost::intrusive::set_member_hook<> ticket::* Hook>
using deadline_order = boost::intrusive::multiset<
    ticket, boost::intrusive::member_hook<ticket, boost::intrusive::set_member_hook<>, Hook>,
    boost::intrusive::compare<earlier_deadline>>;

}  // namespace gantry::detail

// The scheduler's decisions, as tables of events: no thread, clock or driver.

#include <gtest/gtest.h>

#include <deque>
#include <sstream>
#include <string>

#include "runtime/resources/staging_ring.hpp"
#include "runtime/scheduler/admission.hpp"
#include "runtime/scheduler/deadlines.hpp"
#include "runtime/scheduler/dispatcher.hpp"
#include "runtime/scheduler/observers.hpp"
#include "runtime/scheduler/pacing.hpp"

namespace gantry::detail {
namespace {

using namespace std::chrono_literals;
using enum priority;

struct named_ticket : ticket {
  named_ticket(char called, priority rank, std::optional<time_point> due)
      : ticket{rank, due}, name{called} {}
  char name;
};

struct cast {
  named_ticket& add(char name, priority level = normal, std::optional<int> deadline = {}) {
    return all.emplace_back(name, level,
                            deadline ? std::optional{time_point{*deadline * 1s}} : std::nullopt);
  }
  named_ticket& operator[](char name) { return *std::ranges::find(all, name, &named_ticket::name); }

  std::deque<named_ticket> all;
};

char name_of(const ticket& job) {
  return static_cast<const named_ticket&>(job).name;
}

/// Plays a list of steps. "+a": a has work. "-a": it has none. "a:2": the next turn is a's, for two
/// operations, and it issues them. "a:2." the same, and they were its last. "a<2": two of its
/// operations end. "!": there is no turn to give.
void play(dispatcher& decide, cast& jobs, const std::string& script) {
  std::istringstream steps{script};
  for (std::string step; steps >> step;) {
    SCOPED_TRACE(script.substr(0, steps.eof() ? script.size() : std::size_t(steps.tellg())));
    if (step == "!") {
      ASSERT_FALSE(decide.next_turn());
    } else if (step[0] == '+' || step[0] == '-') {
      decide.set_runnable(jobs[step[1]], step[0] == '+');
    } else if (const unsigned count = std::stoi(step.substr(2)); step[1] == '<') {
      decide.retire(jobs[step[0]], count);
    } else {
      const std::optional<permit> turn = decide.next_turn();
      ASSERT_TRUE(turn);
      ASSERT_EQ(name_of(*turn->job), step[0]);
      ASSERT_EQ(turn->allowance, count);
      decide.end_turn(*turn->job, count, !step.ends_with('.'));
    }
  }
}

TEST(Dispatcher, FollowsItsTable) {
  struct row {
    const char* rule;
    unsigned lanes;
    const char* script;
  };
  for (const row& each : {
           row{"a lone job keeps a window in flight", 1, "+a a:2 a:2 ! a<2 a:2 ! a<1 a:1 !"},
           row{"a lane is leased to one job", 1, "+a +b a:2. ! a<1 ! a<1 b:2"},
           row{"a job gives way after a window", 1, "+a +b a:2 a:2 a<2 ! a<2 b:2 b:2 b<4 a:2"},
           row{"it gives way sooner to a higher level", 1, "+a a:2 +H ! a<2 H:2"},
           row{"a higher level gives way too", 1, "+H +a H:2 H:2 H<2 ! H<2 H:2"},
           row{"jobs that arrive together go by level", 1, "+l +a +H H:2. H<2 a:2. a<2 l:2"},
           row{"leased jobs take turns", 2, "+a +b a:2 b:2 a:2 b:2 !"},
           row{"a higher level's turns come first", 2, "+a +H H:2 H:2 a:2"},
           row{"a free lane costs no lessee its own", 2, "+a a:2 a:2 +b a<2 a:2 b:2"},
           row{"a job with no work leaves the queue", 1, "+a +b -a b:2. b<2 !"},
           row{"new work keeps the lane that is in use", 2, "+a a:2. +a a:2 ! a<4 a:2"},
       }) {
    SCOPED_TRACE(each.rule);
    cast jobs;
    jobs.add('a');
    jobs.add('b');
    jobs.add('l', low);
    jobs.add('H', high);
    dispatcher decide{each.lanes, 4};
    play(decide, jobs, each.script);
  }
}

TEST(Dispatcher, AWaiterCannotTakeALaneOutOfOrder) {
  cast jobs;
  dispatcher decide{1, 4};
  decide.set_runnable(jobs.add('a'), true);
  decide.set_runnable(jobs.add('b'), true);
  EXPECT_FALSE(decide.turn_for(jobs['b']));
  EXPECT_TRUE(decide.turn_for(jobs['a']));
  EXPECT_FALSE(decide.turn_for(jobs['a'])) << "one thread at a time";
}

/// Whoever is popped joins the queue again, as under a load that never ends.
std::string order_under_load(cast& jobs, int pops) {
  ready_queue queue;
  for (ticket& each : jobs.all) queue.push(each);
  std::string order;
  while (pops-- > 0) {
    ticket& next = queue.pop();
    order += name_of(next);
    queue.push(next);
  }
  return order;
}

TEST(ReadyQueue, GoesByLevelThenDeadlineThenArrival) {
  cast jobs;
  jobs.add('f', low, 1);
  jobs.add('d');
  jobs.add('c', normal, 9);
  jobs.add('e');
  jobs.add('b', normal, 5);
  jobs.add('a', high);
  ready_queue queue;
  for (ticket& each : jobs.all) queue.push(each);
  std::string order;
  while (!queue.empty()) order += name_of(queue.pop());
  EXPECT_EQ(order, "abcdef");
}

TEST(ReadyQueue, NoLevelStarves) {
  cast jobs;
  jobs.add('l', low);
  jobs.add('n');
  jobs.add('H', high);
  const std::string order = order_under_load(jobs, 1000);
  EXPECT_TRUE(order.starts_with("HHHHHHHHln"));
  for (std::size_t start = 0; start + 11 <= order.size(); ++start) {
    const std::string_view run = std::string_view{order}.substr(start, 11);
    ASSERT_TRUE(run.find('l') != run.npos && run.find('n') != run.npos) << run;
  }
}

TEST(ReadyQueue, DeadlinesStarveNobody) {
  cast jobs;
  jobs.add('n');
  jobs.add('D', normal, 1);
  EXPECT_EQ(order_under_load(jobs, 10), "DDDDDDDDnD");
}

TEST(Admission, HandsAFreedPlaceToTheMostUrgent) {
  cast jobs;
  admission places{1};
  EXPECT_TRUE(places.try_enter(jobs.add('a')));
  EXPECT_FALSE(places.try_enter(jobs.add('b')));
  places.enqueue(jobs['b']);
  places.enqueue(jobs.add('c'));
  places.enqueue(jobs.add('H', high));
  places.withdraw(jobs['b']);
  EXPECT_EQ(places.leave(jobs['a']), &jobs['H']);
  EXPECT_EQ(places.leave(jobs['H']), &jobs['c']);
  EXPECT_EQ(places.leave(jobs['c']), nullptr);
  EXPECT_TRUE(places.try_enter(jobs['b']));
}

TEST(Deadlines, ExpireInOrderByAFakeClock) {
  cast jobs;
  deadlines watch;
  for (ticket* each : {&jobs.add('c', normal, 30), &jobs.add('a', normal, 10),
                       &jobs.add('b', normal, 20), &jobs.add('n')}) {
    watch.set_watched(*each, true);
  }
  watch.set_watched(jobs['b'], false);
  EXPECT_EQ(watch.pop_expired(time_point{9s}), nullptr);
  EXPECT_EQ(watch.pop_expired(time_point{10s}), &jobs['a']);
  EXPECT_EQ(watch.next(), time_point{30s});
  EXPECT_EQ(watch.pop_expired(time_point{99s}), &jobs['c']);
  EXPECT_EQ(watch.next(), time_point::max());
}

TEST(Pacing, StopsPollingAfterLongWaitsButKeepsProbing) {
  pacing::poll_history history;
  int polled = 0;
  for (int wait = 0; wait < 100; ++wait) {
    if (!history.should_poll()) continue;
    ++polled;
    history.record(false);
  }
  EXPECT_EQ(polled, 4 + 3);
  history.record(true);
  EXPECT_TRUE(history.should_poll());
}

TEST(Pacing, NapsGrowWithTheWaitUpToABound) {
  EXPECT_EQ(pacing::nap(50us), 20us);
  EXPECT_EQ(pacing::nap(1600us), 100us);
  EXPECT_EQ(pacing::nap(1h), 500us);
}

TEST(Observers, NeverMissAPosition) {
  observers held;
  held.add(11);
  EXPECT_EQ(held.next(1, 100), 11U);
  EXPECT_EQ(held.next(1, 9), 9U);
  EXPECT_EQ(held.next(12, 100), 100U);
  held.add(27);  // The same slot, so now any position in it may be held.
  EXPECT_EQ(held.next(4, 100), 11U);
  EXPECT_EQ(held.next(12, 100), 19U);
  held.remove(11);
  EXPECT_EQ(held.next(12, 100), 27U);
  const position wrap = position{1} << 32;
  held.add(wrap + 4);
  EXPECT_EQ(held.next(wrap - 20, wrap + 20), wrap + 4);
}

TEST(StagingRing, NeverHandsOutWhatIsInUse) {
  std::vector<std::byte> memory(4096);
  staging_ring ring{memory};
  EXPECT_EQ(ring.take(1), memory.data());
  const std::uint64_t first = ring.taken();
  for (const int offset : {256, 1280, 2304}) EXPECT_EQ(ring.take(1024), &memory[offset]);
  EXPECT_EQ(ring.take(1024), nullptr);
  ring.release_through(first);
  EXPECT_EQ(ring.take(1024), nullptr) << "the free bytes are in two pieces";
  ring.release_through(ring.taken());
  EXPECT_EQ(ring.take(1024), memory.data());
}

}  // namespace
}  // namespace gantry::detail

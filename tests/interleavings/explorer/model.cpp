// Relacy replaces operator new, so this file allocates only through Relacy's containers.

#include "tests/interleavings/explorer/model.hpp"

#include <relacy/relacy.hpp>

// It also takes over these words, for tests that are written against it.
#undef new
#undef delete
#undef memory_order_relaxed
#undef memory_order_consume
#undef memory_order_acquire
#undef memory_order_release
#undef memory_order_acq_rel
#undef memory_order_seq_cst

#include "tests/interleavings/explorer/bounded_search.hpp"
#include "tests/interleavings/explorer/report.hpp"

namespace gantry::interleavings::model {
namespace {

/// A run that takes more steps than this is taken never to end.
constexpr unsigned most_steps = 5000;

struct atomic_state {
  /// The value was there before any thread started, so every thread sees it.
  explicit atomic_state(std::uint64_t initial) : first{initial} {
    auto& record = data.history_[0];
    record = {};
    record.busy_ = true;
    std::ranges::fill(record.first_seen_order_, ~rl::timestamp_t{0});
    values[0] = initial;
  }

  [[nodiscard]] std::uint64_t newest() const { return values[data.current_index_ % values.size()]; }

  rl::atomic_data_impl<most_threads> data;
  std::array<std::uint64_t, rl::atomic_history_size> values{};
  std::uint64_t first;
};

subject explored;
rl::map<const void*, atomic_state>::type atomics;
rl::map<const void*, rl::sync_var<most_threads>>::type clocks;
rl::vector<rl::var_data_impl<most_threads>>::type histories;
std::array<const void*, most_threads> parked_for;

struct suite : rl::test_suite<suite, most_threads> {
  static void before() {
    atomics.clear();
    clocks.clear();
    histories.resize(1);
    parked_for = {};
    explored.begin_run();
  }

  static void thread(int index) {
    if (index < explored.threads) explored.run_thread(index);
  }
};

rl::thread_info_base& self() {
  return *rl::ctx().threadx_;
}

atomic_state& state_of(atomic_word word) {
  auto found = atomics.try_emplace(word.address, word.newest).first;
  if (found->second.newest() != word.newest) {  // A constructor has made another one there.
    found = atomics.try_emplace(atomics.erase(found), word.address, word.newest);
  }
  return found->second;
}

void unpark(int thread) {
  parked_for[thread] = nullptr;
  rl::ctx().unpark_thread(thread, false, RL_INFO);
}

}  // namespace

std::uint64_t search(const subject& code, unsigned bound) {
  explored = code;
  bounded_search::used_threads = code.threads;
  rl::ostringstream unheard;
  rl::test_params settings;
  settings.search_type = rl::sched_bound;
  settings.context_bound = bound;
  settings.execution_depth_limit = most_steps;
  settings.output_stream = settings.progress_stream = &unheard;
  const rl::test_result_e result = rl::run_test<suite, bounded_search>(settings, unheard, false);
  if (result == rl::test_result_deadlock) report_failure("every thread sleeps for ever");
  if (result == rl::test_result_livelock) report_failure("the threads go round for ever");
  if (result != rl::test_result_success) report_misuse(rl::test_result_str(result));
  return settings.stop_iteration;
}

void stop_departing() {
  bounded_search::departures_left = 0;
}

int current_thread() {
  return self().index_;
}

void step() {
  rl::ctx().sched();
}

void yield() {
  rl::yield(1, RL_INFO);
}

bool choose() {
  return rl::rand(2) == 1;
}

void park(const void* reason) {
  parked_for[current_thread()] = reason;
  rl::ctx().park_current_thread(false, false, false, RL_INFO);
}

void wake_one(const void* reason) {
  std::array<int, most_threads> sleepers{};
  unsigned found = 0;
  for (int thread = 0; thread < most_threads; ++thread) {
    if (parked_for[thread] == reason) sleepers[found++] = thread;
  }
  if (found > 0) unpark(sleepers[rl::rand(found)]);
}

void wake_all(const void* reason) {
  for (int thread = 0; thread < most_threads; ++thread) {
    if (parked_for[thread] && (!reason || parked_for[thread] == reason)) unpark(thread);
  }
}

void acquire(const void* object) {
  clocks[object].acquire(&self());
}

void release(const void* object) {
  clocks[object].release(&self());
}

void fence(std::memory_order order) {
  switch (order) {
    case std::memory_order::relaxed: return;
    case std::memory_order::release: return rl::ctx().atomic_thread_fence_release();
    case std::memory_order::acq_rel: return rl::ctx().atomic_thread_fence_acq_rel();
    case std::memory_order::seq_cst:
      return static_cast<rl::thread_info<most_threads>&>(self()).atomic_thread_fence_seq_cst(
          rl::ctx().seq_cst_fence_order_);
    default: return rl::ctx().atomic_thread_fence_acquire();
  }
}

std::uint64_t first_value(atomic_word word) {
  return state_of(word).first;
}

std::uint64_t load(atomic_word word, std::memory_order order) {
  atomic_state& state = state_of(word);
  switch (order) {
    case std::memory_order::relaxed: return state.values[self().atomic_load_relaxed(&state.data)];
    case std::memory_order::seq_cst: return state.values[self().atomic_load_seq_cst(&state.data)];
    default: return state.values[self().atomic_load_acquire(&state.data)];
  }
}

void load_newest(atomic_word word, std::memory_order order) {
  atomic_state& state = state_of(word);
  if (order == std::memory_order::relaxed) {
    self().atomic_load_relaxed_rmw(&state.data);
  } else {
    self().atomic_load_acquire_rmw(&state.data);
  }
}

void store(atomic_word word, std::uint64_t value, std::memory_order order) {
  atomic_state& state = state_of(word);
  const auto record = [&] {
    switch (order) {
      case std::memory_order::relaxed: return self().atomic_store_relaxed(&state.data);
      case std::memory_order::seq_cst: return self().atomic_store_seq_cst(&state.data);
      default: return self().atomic_store_release(&state.data);
    }
  };
  state.values[record()] = value;
}

void update(atomic_word word, std::uint64_t value, std::memory_order order) {
  atomic_state& state = state_of(word);
  const auto record = [&] {
    bool unseen = false;
    switch (order) {
      case std::memory_order::relaxed: return self().atomic_rmw_relaxed(&state.data, unseen);
      case std::memory_order::release: return self().atomic_rmw_release(&state.data, unseen);
      case std::memory_order::acq_rel: return self().atomic_rmw_acq_rel(&state.data, unseen);
      case std::memory_order::seq_cst: return self().atomic_rmw_seq_cst(&state.data, unseen);
      default: return self().atomic_rmw_acquire(&state.data, unseen);
    }
  };
  state.values[record()] = value;
}

history new_history() {
  const auto next = static_cast<history>(histories.size());
  if (next == history::freed) report_misuse("a run touches too many addresses");
  histories.emplace_back();
  return next;
}

bool read(history of) {
  return histories[static_cast<std::size_t>(of)].load(self());
}

bool write(history of) {
  return histories[static_cast<std::size_t>(of)].store(self());
}

}  // namespace gantry::interleavings::model

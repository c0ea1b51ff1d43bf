#include "emulator/engine/execute/async_copies.hpp"

#include <algorithm>

namespace gantry::emulator {

async_copies::thread_copies& async_copies::thread(u32 lane) {
  if (lane >= threads_.size()) threads_.resize(lane + 1);
  return threads_[lane];
}

void async_copies::thread_copies::complete(std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const copy& next = pending[i];
    std::fill(std::copy_n(next.source, next.source_size, next.target), next.target + next.size,
              std::byte{0});
  }
  pending.erase(pending.begin(), pending.begin() + static_cast<std::ptrdiff_t>(count));
  completed += count;
}

void async_copies::start(u32 lane, const copy& request) {
  thread_copies& own = thread(lane);
  // A thread that never waits must not use up the host's memory.
  constexpr std::size_t most_pending = std::size_t{1} << 15;
  if (own.pending.size() == most_pending) own.complete(most_pending / 2);
  own.pending.push_back({request, own.open_group});
}

void async_copies::wait(u32 lane, u64 newest) {
  thread_copies& own = thread(lane);
  own.complete(std::ranges::count_if(own.pending, [&](const started_copy& started) {
    return own.open_group - started.group > newest;
  }));
}

void async_copies::promise_arrival(u32 lane, const std::byte* barrier) {
  const thread_copies& own = thread(lane);
  promises_.push_back({barrier, lane, own.completed + own.pending.size()});
}

bool async_copies::keep_promise(const std::byte* barrier) {
  const auto oldest = std::ranges::find(promises_, barrier, &promise::barrier);
  if (oldest == promises_.end()) return false;
  thread_copies& own = threads_[oldest->lane];
  if (oldest->copies > own.completed) own.complete(oldest->copies - own.completed);
  promises_.erase(oldest);
  return true;
}

}  // namespace gantry::emulator

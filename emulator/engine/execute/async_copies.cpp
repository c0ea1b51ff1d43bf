#include "emulator/engine/execute/async_copies.hpp"

#include <algorithm>

namespace gantry::emulator {

async_copies::thread_copies& async_copies::thread(u32 lane) {
  if (lane >= threads_.size()) threads_.resize(lane + 1);
  return threads_[lane];
}

void async_copies::copy::perform() const {
  std::fill(std::copy_n(source, source_size, target), target + size, std::byte{0});
}

void async_copies::thread_copies::complete(std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) pending[i].perform();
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

void async_copies::promise_bytes(const copy& request, const std::byte* barrier) {
  promises_.push_back({barrier, 0, 0, request});
}

std::optional<u32> async_copies::keep_promise(const std::byte* barrier) {
  const auto oldest = std::ranges::find(promises_, barrier, &promise::barrier);
  if (oldest == promises_.end()) return std::nullopt;
  const promise kept = *oldest;
  promises_.erase(oldest);
  thread_copies& own = thread(kept.lane);
  if (kept.copies > own.completed) own.complete(kept.copies - own.completed);
  kept.bulk.perform();
  return kept.bulk.size;
}

}  // namespace gantry::emulator

#include <malloc.h>

#include <algorithm>
#include <cstdio>

#include "tests/soak/soak.hpp"

namespace gantry::soak {

CUemulatorLiveHandles live_handles(const site& shared) {
  CUemulatorLiveHandles live{};
  shared.control<PFN_cuEmulatorGetLiveHandles>("cuEmulatorGetLiveHandles")(&live);
  return live;
}

usage measure(const site& shared) {
  const CUemulatorLiveHandles live = live_handles(shared);
  const struct mallinfo2 heap = mallinfo2();
  const std::filesystem::directory_iterator threads{"/proc/self/task"};
  return {.heap_bytes = heap.uordblks + heap.hblkhd,
          .device_bytes = live.device_bytes + live.pinned_bytes,
          .handles = live.streams + live.events + live.modules + live.pools + live.graphs +
                     live.graph_execs + live.links + live.device_allocations +
                     live.pinned_allocations,
          .threads = static_cast<std::uint64_t>(std::distance(threads, {}))};
}

void check_flat(std::span<const usage> samples) {
  // Pools keep the most that was ever needed at once, so a rare burst adds a little late in a run.
  constexpr struct {
    const char* name;
    std::uint64_t usage::* field;
    std::uint64_t slack;
  } measures[] = {{"heap bytes", &usage::heap_bytes, 2 << 20},
                  {"device and pinned bytes", &usage::device_bytes, 64 << 10},
                  {"driver handles", &usage::handles, 64},
                  {"threads", &usage::threads, 2}};
  for (const auto& [name, field, slack] : measures) {
    const auto early = std::ranges::max(samples.first(samples.size() / 2), {}, field).*field;
    const auto late = std::ranges::min(samples.last(samples.size() / 8), {}, field).*field;
    std::printf("%s: %lu by half time, %lu at the end\n", name, early, late);
    if (late > early + slack) fail(std::string{name} + " keep growing");
  }
}

}  // namespace gantry::soak

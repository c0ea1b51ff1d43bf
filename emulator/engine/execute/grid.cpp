#include "emulator/engine/execute/grid.hpp"

#include <algorithm>
#include <thread>

#include "emulator/engine/execute/float_environment.hpp"

namespace gantry::emulator {
namespace {

/// A few times the cost of waking a thread, so that a small launch never pays it.
constexpr std::chrono::microseconds time_alone{100};

}  // namespace

grid::grid(const kernel_code& code, const launch& shape, address_space& global, launch_tree* tree)
    : kernel{code},
      config{shape},
      cluster_shape{shape.cluster.value_or(extent{})},
      clusters{shape.grid.x / cluster_shape.x, shape.grid.y / cluster_shape.y,
               shape.grid.z / cluster_shape.z},
      family{tree},
      global_{global} {
  if (config.cooperative) waiting_.emplace();
}

void grid::run() {
  if (config.host_threads > 1 && clusters.count() > 1)
    ask_at_ = std::chrono::steady_clock::now() + time_alone;
  work();
  help_.reset();
  if (failure_) std::rethrow_exception(failure_);
}

bool grid::check_in() {
  if (ask_at_ && std::chrono::steady_clock::now() >= *ask_at_) ask_for_help();
  return !failed_.load(std::memory_order_relaxed) &&
         (config.abort == nullptr || !config.abort->load(std::memory_order_relaxed));
}

std::optional<region> grid::find(u64 address) {
  if (config.cooperative && address - workspace_window < sizeof workspace_)
    return region{workspace_window, sizeof workspace_, reinterpret_cast<std::byte*>(&workspace_)};
  return global_.find(address);
}

// Until this has run, the grid has one thread.
void grid::ask_for_help() {
  ask_at_.reset();
  const u64 taken = config.cooperative ? 1 : next_cluster_.load(std::memory_order_relaxed);
  const u64 wanted = std::min<u64>(config.host_threads - 1, clusters.count() - taken);
  if (wanted == 0) return;
  helped_ = true;
  help_.emplace(static_cast<u32>(wanted), [this] {
    const default_float_environment arithmetic;
    work();
  });
}

void grid::work() noexcept {
  try {
    config.cooperative ? run_in_turns() : run_to_completion();
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }
}

// Clusters start in order, so one that waits for an earlier one is never stuck.
void grid::run_to_completion() {
  const u64 count = clusters.count();
  cluster::pointer own;
  for (u64 end = 0;;) {
    // Neighbours tend to share cache lines, so a thread takes several while many are left.
    u64 share = ask_at_ ? 1 : count;
    if (helped_) share = std::clamp<u64>((count - end) / config.host_threads / 8, 1, 512);
    const u64 first = next_cluster_.fetch_add(share, std::memory_order_relaxed);
    if (first >= count) return;
    end = std::min(first + share, count);
    if (!own) own = cluster::make(*this);
    for (u64 number = first; number < end; ++number) {
      own->start(number);
      for (u64 waits = 1; own->resume() != block_state::finished; ++waits) back_off(waits);
    }
  }
}

// Any thread may resume any cluster, so the grid ends however few threads come.
void grid::run_in_turns() {
  const u64 count = clusters.count();
  u64 waits = 0;
  for (cluster::pointer own = next_turn(nullptr); own; own = next_turn(std::move(own))) {
    if (own->resume() == block_state::finished) {
      own.reset();
    } else if (++waits % count == 0) {
      back_off(waits / count);
    }
  }
}

cluster::pointer grid::next_turn(cluster::pointer waiting) {
  std::unique_lock lock{mutex_};
  if (waiting) waiting_->push_back(std::move(waiting));
  if (next_cluster_.load(std::memory_order_relaxed) < clusters.count()) {
    const u64 number = next_cluster_.fetch_add(1, std::memory_order_relaxed);
    lock.unlock();
    cluster::pointer fresh = cluster::make(*this);
    fresh->start(number);
    return fresh;
  }
  if (waiting_->empty()) return nullptr;
  cluster::pointer oldest = std::move(waiting_->front());
  waiting_->pop_front();
  return oldest;
}

void back_off(u64 waits) {
  if (waits % 256 == 0) {
    std::this_thread::sleep_for(std::chrono::microseconds{100});
  } else if (waits % 16 == 0) {
    std::this_thread::yield();
  }
}

}  // namespace gantry::emulator

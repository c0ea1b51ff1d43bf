#include "emulator/engine/execute/launch_tree.hpp"

#include <algorithm>

#include "emulator/scramble.hpp"

namespace gantry::emulator {
namespace {

// How many grids may have begun: by the seed's choice, and because all the others spin.
constexpr std::size_t most_started_freely = 32;
constexpr std::size_t most_started = 128;
constexpr u64 waits_before_another = 1024;

}  // namespace

launch_tree::launch_tree(const loaded_kernel& root, const launch& config, address_space& memory)
    : config_{config}, memory_{memory}, draws_{scramble(config.children.seed)} {
  if (rules().seed != 0) {
    preference_ = static_cast<preference>(draw(3));
    eagerness_ = std::array<u64, 4>{0, 1, 4, 8}[draw(4)];
    refuses_early_ = draw(2) == 0;
  }
  node& first = nodes_.emplace_back();
  first.request = {&root,
                   config.grid,
                   config.block,
                   config.dynamic_shared_bytes,
                   {config.parameters.begin(), config.parameters.end()}};
  ready_.push_back(&first);
}

launch_tree::~launch_tree() {
  rules().pool->give_back(pending_);
}

void launch_tree::run() {
  while (!ready_.empty() || !started_.empty()) {
    if (should_start_another()) {
      start_another();
    } else if (preference_ == preference::any) {
      std::swap(started_[draw(started_.size())], started_.back());
    }
    started_grid& current = *started_.back();
    const block_state state = advance(current);
    if (state == block_state::waiting) {
      std::rotate(started_.begin(), started_.end() - 1, started_.end());
      back_off(++waits_);
    } else if (state == block_state::finished) {
      waits_ = 0;
      if (current.clusters_done != current.state.clusters.count()) continue;
      node* const ended = current.source;
      started_.pop_back();
      ended->ended = true;
      settle(ended);
    }
  }
}

u64 launch_tree::draw(u64 bound) {
  return scramble(++draws_) % bound;
}

bool launch_tree::should_start_another() {
  if (ready_.empty() || started_.size() == most_started) return false;
  if (started_.empty()) return true;
  if (waits_ >= waits_before_another) {
    waits_ = 0;
    return true;
  }
  return started_.size() < most_started_freely && should_pause();
}

void launch_tree::start_another() {
  if (preference_ == preference::any) std::swap(ready_.front(), ready_[draw(ready_.size())]);
  const bool newest = preference_ == preference::newest;
  node* const chosen = newest ? ready_.back() : ready_.front();
  newest ? ready_.pop_back() : ready_.pop_front();
  const child_request& request = chosen->request;
  launch shape = config_;
  shape.grid = request.grid;
  shape.block = request.block;
  shape.dynamic_shared_bytes = request.shared_bytes;
  shape.parameters = request.parameters;
  if (chosen->parent != nullptr) shape.cluster = request.kernel->info.required_cluster;
  std::unique_ptr<started_grid> made{
      new started_grid{chosen, grid{*request.kernel->code, shape, memory_, this}}};
  // Blocks that launch have no order among themselves. Others keep theirs, since scans rely on it.
  if (rules().seed != 0 && request.kernel->info.uses_device_runtime)
    made->first_cluster = draw(made->state.clusters.count());
  started_.push_back(std::move(made));
}

block_state launch_tree::advance(started_grid& current) {
  const u64 count = current.state.clusters.count();
  // A leaf that has nothing to take turns with may use every core.
  if (!current.resident && count > 1 && eagerness_ == 0 && started_.size() == 1 &&
      !current.source->request.kernel->info.uses_device_runtime) {
    current.state.run();
    current.clusters_done = count;
    return block_state::finished;
  }
  if (!current.resident) current.resident = cluster::make(current.state);
  if (!current.mid_cluster)
    current.resident->start((current.first_cluster + current.clusters_done) % count);
  const block_state state = current.resident->resume();
  current.mid_cluster = state != block_state::finished;
  if (!current.mid_cluster) ++current.clusters_done;
  return state;
}

// Starts the next tail launch, or completes the grid, and then its ancestors that only waited for
// it.
void launch_tree::settle(node* changed) {
  while (changed->ended && changed->open_children == 0) {
    if (node* const tail = changed->first_tail) {
      changed->first_tail = std::exchange(tail->next, nullptr);
      ++changed->open_children;
      ready_.push_back(tail);
      return;
    }
    node* const parent = changed->parent;
    if (parent == nullptr) return;
    if (changed->next != nullptr) {
      ready_.push_back(changed->next);
    } else {
      parent->last_in_stream.erase(changed->stream);
    }
    *changed = {};
    unused_.push_back(changed);
    --pending_;
    rules().pool->give_back(1);
    --parent->open_children;
    changed = parent;
  }
}

device_error launch_tree::submit(child_request request, u64 stream, const block& from, u32 lane) {
  node& parent = *started_.back()->source;
  const device_error shape =
      rules().check_shape(request.kernel->info, request.grid, request.block, request.shared_bytes);
  if (shape != device_error::none) return shape;
  stream_key key{stream};
  if (stream == block_stream || stream == thread_stream) {
    key[1] = number_in(from.config.grid, from.index);
    key[2] = stream == thread_stream ? lane : 0;
  } else if (stream != tail_stream && stream != unordered_stream &&
             !parent.named_streams.contains(stream)) {
    return device_error::invalid_handle;
  }
  if (!rules().pool->take()) return device_error::pending_count_exceeded;
  ++pending_;

  if (unused_.empty()) unused_.push_back(&nodes_.emplace_back());
  node* const child = unused_.back();
  unused_.pop_back();
  child->request = std::move(request);
  child->parent = &parent;
  child->stream = key;
  if (stream == tail_stream) {
    (parent.first_tail == nullptr ? parent.first_tail : parent.last_tail->next) = child;
    parent.last_tail = child;
    return device_error::none;
  }
  ++parent.open_children;
  node* const before =
      stream == unordered_stream ? nullptr : std::exchange(parent.last_in_stream[key], child);
  if (before != nullptr) {
    before->next = child;
  } else {
    ready_.push_back(child);
  }
  return device_error::none;
}

u64 launch_tree::create_stream() {
  started_.back()->source->named_streams.insert(++last_stream_);
  return last_stream_;
}

bool launch_tree::destroy_stream(u64 stream) {
  return started_.back()->source->named_streams.erase(stream) != 0;
}

void launch_tree::shuffle(std::span<u16> lanes) {
  if (rules().seed == 0) return;
  for (std::size_t left = lanes.size(); left > 1; --left)
    std::swap(lanes[left - 1], lanes[draw(left)]);
}

}  // namespace gantry::emulator

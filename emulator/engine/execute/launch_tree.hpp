#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "emulator/engine/execute/grid.hpp"

namespace gantry::emulator {

/// A host launch and all its descendants. Kernels that launch run on one thread, a piece at a
/// time, so the seed alone fixes their order. With no seed each grid runs to its end and the oldest
/// ready one follows, which keeps the most launches pending.
class launch_tree {
 public:
  launch_tree(const loaded_kernel& root, const launch& config, address_space& memory);
  launch_tree(const launch_tree&) = delete;
  launch_tree& operator=(const launch_tree&) = delete;
  /// Gives the pool back what a fault left pending.
  ~launch_tree();

  /// Throws `fault`.
  void run();

  // The rest is for the block that is running.

  /// Whether a full pool shows already when a buffer is asked for. A GPU may do either.
  [[nodiscard]] bool refuses_buffer() const { return refuses_early_ && !rules().pool->has_room(); }
  [[nodiscard]] device_error submit(child_request request, u64 stream, const block& from, u32 lane);
  [[nodiscard]] u64 create_stream();
  [[nodiscard]] bool destroy_stream(u64 stream);
  /// Puts lanes that launch together in the order in which they do.
  void shuffle(std::span<u16> lanes);
  /// Whether a block that has just launched should let its children start.
  [[nodiscard]] bool should_pause() { return eagerness_ != 0 && draw(8) < eagerness_; }

  static constexpr u64 block_stream = 0;
  static constexpr u64 thread_stream = 2;
  static constexpr u64 tail_stream = 3;
  static constexpr u64 unordered_stream = 4;

 private:
  /// A stream's handle, then the block and the thread that it belongs to, if any.
  using stream_key = std::array<u64, 3>;

  /// A grid, from its launch until it is complete.
  struct node {
    child_request request;
    node* parent = nullptr;
    node* next = nullptr;  ///< In its stream.
    stream_key stream{};
    bool ended = false;     ///< Its own blocks have exited.
    u64 open_children = 0;  ///< Not complete, and no longer in the tail queue.
    node* first_tail = nullptr;
    node* last_tail = nullptr;
    std::map<stream_key, node*> last_in_stream;
    std::set<u64> named_streams;
  };

  /// A grid that has begun. One of its clusters is resident at a time.
  struct started_grid {
    node* source;
    grid state;
    cluster::pointer resident;
    u64 first_cluster = 0;
    u64 clusters_done = 0;
    bool mid_cluster = false;
  };

  enum class preference : u8 { oldest, newest, any };

  [[nodiscard]] const child_rules& rules() const { return config_.children; }
  u64 draw(u64 bound);
  [[nodiscard]] bool should_start_another();
  void start_another();
  block_state advance(started_grid& current);
  void settle(node* changed);

  launch config_;
  address_space& memory_;
  u64 draws_;
  preference preference_ = preference::oldest;
  u64 eagerness_ = 0;  ///< In eighths: how often a ready grid starts while another is unfinished.
  bool refuses_early_ = false;
  std::deque<node> nodes_;  ///< Flat, so that no depth needs recursion.
  std::vector<node*> unused_;
  std::deque<node*> ready_;
  std::vector<std::unique_ptr<started_grid>> started_;  ///< The last one runs.
  u64 pending_ = 0;
  u64 waits_ = 0;  ///< Since a cluster last finished.
  u64 last_stream_ = 0x100;
};

}  // namespace gantry::emulator

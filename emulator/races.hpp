#pragma once

// GANTRY_EMULATOR_CHECK=races. The order that CUDA promises is kept in vector clocks, which take no
// notice of the order in which commands happen to run.

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "emulator/access_history.hpp"
#include "emulator/memory.hpp"

namespace gantry::emulator {

class context;

/// Commands that run one after another: a stream, or a branch of one launch of a graph.
struct track {
  std::size_t number = 0;
  std::string name;
  vector_clock known;  ///< What its next command follows.
};

/// All of the program's threads count as one host: how they order each other cannot be seen.
class race_checker {
 public:
  track stream_track(std::string name);
  std::size_t branch_number();

  /// What the host has seen end, and so what anything that it submits now follows.
  [[nodiscard]] const std::shared_ptr<const vector_clock>& host() const { return host_; }
  void host_sees(const vector_clock& ended);

  /// Moves the track on to a new command.
  deed_ref begin(track& on, const std::string& what);
  /// Faults `where` if a use of the block is in no order with its free.
  void free_in_stream(memory_block& freed, track& on, context& where);
  void free_from_host(memory_block& freed, context& where);

 private:
  /// Of streams, and again of branches. Numbers are reused after that.
  static constexpr std::size_t most_tracks = 512;

  std::shared_ptr<const vector_clock> host_ = std::make_shared<vector_clock>();
  std::uint64_t time_ = 0;
  std::size_t streams_ = 0;
  std::size_t branches_ = 0;
};

/// The accesses of one running command.
class access_log {
 public:
  access_log(track& on, const std::string& what);

  /// Call it without the lock, on any thread. The block must stay alive until `check`.
  void add(memory_block& in, touch how, CUdeviceptr address, std::uint64_t bytes);
  /// Once the command has ended. Faults `where` at a race.
  void check(context& where);

 private:
  track& on_;
  vector_clock before_;
  deed_ref deed_;
  std::mutex mutex_;
  std::map<memory_block*, touched_bytes> touched_;
  bool signalled_host_ = false;
  bool polled_host_ = false;
};

}  // namespace gantry::emulator

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace gantry::emulator {

/// When one command started, on its track: a stream, or a branch of a running graph. Times come
/// from one counter, so two tracks that share a number may hide a race, but never invent one.
struct moment {
  std::size_t track = 0;
  std::uint64_t time = 0;
};

/// For each track, the latest command that is known to have ended.
class vector_clock {
 public:
  [[nodiscard]] bool follows(moment other) const {
    return other.track < times_.size() && other.time <= times_[other.track];
  }

  void advance(moment now) {
    if (times_.size() <= now.track) times_.resize(now.track + 1);
    times_[now.track] = now.time;
  }

  void join(const vector_clock& other) {
    if (times_.size() < other.times_.size()) times_.resize(other.times_.size());
    for (std::size_t i = 0; i < other.times_.size(); ++i)
      times_[i] = std::max(times_[i], other.times_[i]);
  }

 private:
  std::vector<std::uint64_t> times_;
};

}  // namespace gantry::emulator

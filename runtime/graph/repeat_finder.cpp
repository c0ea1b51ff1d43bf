#include "runtime/graph/repeat_finder.hpp"

#include <algorithm>
#include <utility>

namespace gantry::detail {
namespace {

constexpr std::size_t kernels_in_a_hash = 16;

}  // namespace

void repeat_finder::observe(launch_token launch) {
  history_[count_++ % remembered] = launch;
  ++since_cut_;
  recent_kernels_ = with_recent(launch.kernel);
  const std::size_t same_kernels = recall(by_kernels_, mix(0, recent_kernels_));
  const std::size_t same_arguments = recall(by_arguments_, mix(0, launch.exact));

  if (from_kernels_.distance > 0) follow(from_kernels_);
  if (from_arguments_.distance > 0) {
    from_arguments_.changed += back(from_arguments_.distance).exact != launch.exact;
    follow(from_arguments_);
    if (from_arguments_.changed > 4 + from_arguments_.run / 2) from_arguments_ = {};
  }
  if (from_kernels_.distance == 0 && since_cut_ >= kernels_in_a_hash) {
    from_kernels_ = {same_kernels, kernels_in_a_hash};
  }
  if (from_arguments_.distance == 0) from_arguments_ = {same_arguments, 1};
}

void repeat_finder::cut() {
  if (since_cut_ >= 2 && since_cut_ <= longest) consider_stretch(since_cut_, 0);
  for (guess* each : {&from_kernels_, &from_arguments_}) {
    if (each->run < since_cut_) end_run(*each, 0);
    *each = {};
  }
  since_cut_ = 0;
}

std::size_t repeat_finder::recall(std::array<last_seen, remembered>& table,
                                  std::uint64_t hash) noexcept {
  const last_seen now{static_cast<std::uint32_t>(hash >> 32), static_cast<std::uint32_t>(count_)};
  const last_seen before = std::exchange(table[hash % remembered], now);
  const std::uint32_t distance = now.at - before.at;
  return before.check == now.check && distance <= longest ? distance : 0;
}

void repeat_finder::follow(guess& current) {
  if (back(current.distance).kernel == back(0).kernel) {
    ++current.run;
  } else {
    end_run(std::exchange(current, {}), 1);
  }
}

void repeat_finder::end_run(guess ended, std::size_t ending_back) {
  if (ended.distance > 0 && ended.run >= shortest_among_others && ended.run <= longest) {
    consider_stretch(ended.run, ending_back);
  }
}

void repeat_finder::learn_loop(std::size_t period) {
  const std::size_t length = (unrolled + period - 1) / period * period;
  std::vector<std::uint32_t> kernels(length);
  for (std::size_t i = 0; i < length; ++i) kernels[i] = back(period - 1 - i % period).kernel;
  // A sum over all the places in the loop does not depend on where it starts.
  std::uint64_t signature = length;
  std::uint64_t window = 0;
  for (std::size_t i = 0; i < length + kernels_in_a_hash; ++i) {
    window = window << 4 ^ mix(0, kernels[i % length]);
    if (i >= kernels_in_a_hash) signature += mix(0, window);
  }
  learn(std::move(kernels), signature);
}

void repeat_finder::consider_stretch(std::size_t length, std::size_t ending_back) {
  const auto kernel = [&](std::size_t i) { return back(ending_back + length - 1 - i).kernel; };
  std::uint64_t signature = 0;
  for (std::size_t i = 0; i < length; ++i) signature = mix(signature, kernel(i));
  if (!stretches_.seen(signature, 2)) return;
  std::vector<std::uint32_t> kernels(length);
  for (std::size_t i = 0; i < length; ++i) kernels[i] = kernel(i);
  learn(std::move(kernels), signature);
}

void repeat_finder::learn(std::vector<std::uint32_t> kernels, std::uint64_t signature) {
  if (const auto known = std::ranges::find(patterns_, signature, &pattern::signature);
      known != patterns_.end()) {
    if (count_ - known->last_used <= kernels.size()) return;
    patterns_.erase(known);  // Its start has been passed over, inside shorter sequences.
  }
  if (patterns_.size() == most_patterns) {
    // In a loop of too many, pushing out the oldest would push out each just before it is needed.
    const auto oldest = std::ranges::min_element(patterns_, {}, &pattern::last_used);
    if (count_ - oldest->last_used < remembered) return;
    patterns_.erase(oldest);
  }
  const auto shorter = std::ranges::find_if(
      patterns_, [&](const pattern& each) { return each.kernels.size() < kernels.size(); });
  const std::uint32_t first = kernels.front();
  patterns_.insert(shorter, {first, std::move(kernels), signature, count_});
}

}  // namespace gantry::detail

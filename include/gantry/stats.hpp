#pragma once

#include <cstdint>

namespace gantry {

/// Why work that could have been one graph was issued as plain operations. Each counts occasions.
struct fallback_counts {
  /// The cache had been building graphs that were never used again, and has backed off.
  std::uint64_t keeps_changing = 0;
  /// It is larger than graph_cache_bytes, or the cache is turned off.
  std::uint64_t too_large = 0;
  /// The driver would not build or launch the graph.
  std::uint64_t driver_refused = 0;
  /// A function given to job::capture failed, or did something that a capture forbids.
  std::uint64_t capture_failed = 0;
  /// An operation that no graph can hold, such as job::call or a copy between devices.
  std::uint64_t not_recordable = 0;
};

/// What an executor has done since it was made.
struct executor_stats {
  std::uint64_t graph_builds = 0;
  /// Graph launches, for replay, repeat and merged launches alike.
  std::uint64_t graph_replays = 0;
  /// Nodes that were changed in a cached graph.
  std::uint64_t graph_patches = 0;
  std::uint64_t graph_evictions = 0;
  /// Plain launches that ran inside a graph, through merge_repeats.
  std::uint64_t merged_launches = 0;
  fallback_counts fallbacks;

  /// What all the streams' caches hold now. The bytes are an estimate.
  std::uint64_t cached_graphs = 0;
  std::uint64_t cached_bytes = 0;
};

}  // namespace gantry

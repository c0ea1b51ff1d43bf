#pragma once

#include <cstddef>
#include <source_location>
#include <string>
#include <vector>

namespace gantry {

enum class wait_reason : unsigned char {
  /// Its own work, which has been issued.
  device,
  /// Something that it was ordered after, or its branches.
  job,
  /// A stream, since other jobs have them all.
  stream,
  /// A thread to issue its next operation.
  worker,
  admission,
  /// Device memory, or room to stage a copy.
  memory,
  /// A share of the pool of pending device-side launches.
  launch_pool,
  /// A function given to job::call or job::capture: its own, or those that occupy all workers.
  foreign_call,
};

struct stalled_job {
  std::string name;
  /// Where the job was made.
  std::source_location site;
  wait_reason reason;
  /// A sentence, with the kernels or jobs concerned and their call sites.
  std::string detail;
};

/// An executor's unfinished jobs at one moment.
struct stall_report {
  /// Those that have a stream come first, and then the oldest.
  std::vector<stalled_job> jobs;
  /// How many more there are.
  std::size_t omitted = 0;
};

/// A line for each job.
[[nodiscard]] std::string to_string(const stall_report& report);

}  // namespace gantry

#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

// Another task runtime. Each is a module of its own, so that gantry-bench runs without them.
namespace gantry::bench {

/// For each task, the earlier ones that it must follow.
using task_list = std::span<const std::vector<std::size_t>>;

/// Does one task, on the worker of that number.
using task_body = std::function<void(std::size_t task, std::size_t worker)>;

class peer {
 public:
  virtual ~peer() = default;

  /// Submits every task, and returns when all have run. Its threads sleep between calls.
  virtual void run(task_list tasks, const task_body& body) = 0;
};

/// What a module exports. The caller owns the result.
extern "C" peer* make_peer(std::size_t workers);

}  // namespace gantry::bench

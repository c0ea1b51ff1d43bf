#pragma once

#include <span>
#include <variant>
#include <vector>

#include <gantry/detail/foreign_call.hpp>

#include "runtime/graph/graph_state.hpp"
#include "runtime/operations/transfer.hpp"

namespace gantry::detail {

/// One run of some operations, as graph nodes with every address filled in. It borrows their
/// kernels and functions, and is rewritten for each run without allocating.
class plan {
 public:
  struct meeting {};
  struct launch {
    kernel_state* kernel;
    launch_size size;
    std::uint32_t first_byte;
    std::uint32_t byte_count;
  };
  struct call {
    foreign_call* function;
  };

  struct node {
    std::variant<meeting, launch, transfer, fill_piece, call> work;
    /// As in a step.
    std::uint32_t previous;
    std::uint32_t other;
    /// Only valid during the run that the plan was assigned for.
    const operation* source = nullptr;
  };

  /// `replay` is the operation that runs the graph, and owns its scratch memory.
  void assign(const graph_state& graph, operation& replay);
  /// Launches, each after the one before. Pieces at different offsets of one sequence have
  /// different arguments, so they count as different structures.
  void assign(std::span<operation* const> launches, std::size_t offset);

  /// Whether one graph can be patched into the other: all but arguments, shapes and addresses.
  [[nodiscard]] bool same_structure(const plan& other) const noexcept;
  /// For plans of the same structure. A call never counts as the same, since it could do anything.
  [[nodiscard]] bool same_node(const plan& other, std::size_t index) const noexcept;

  [[nodiscard]] std::span<std::byte> arguments(const launch& of) noexcept {
    return std::span{bytes_}.subspan(of.first_byte, of.byte_count);
  }
  [[nodiscard]] std::size_t host_bytes() const noexcept {
    return nodes.size() * sizeof(node) + bytes_.size();
  }

  /// Issues the nodes one by one, and says whose failed. Only a call throws.
  CUresult issue_plainly(const device_state& device, CUstream stream, const operation*& failed);

  std::vector<node> nodes;
  relocations moved;
  std::uint64_t identity = 0;
  /// Of the identity and the structure.
  std::uint64_t hash = 0;
  bool recordable = true;

 private:
  void clear(std::uint64_t of);
  void add(operation* op, std::uint32_t previous, std::uint32_t other);
  void add_launch(const ops::launch& body, operation& op, std::uint32_t previous);
  void push(const node& added, std::uint64_t structure);

  std::vector<std::byte> bytes_;
  /// For each step, its last node.
  std::vector<std::uint32_t> ends_;
};

}  // namespace gantry::detail

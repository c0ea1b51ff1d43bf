#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include <gantry/detail/loaded_kernel.hpp>

#include "runtime/resources/program_state.hpp"

namespace gantry::detail {

/// What a launch asks of the driver beside its shape.
struct launch_mode {
  bool cooperative = false;
  /// All zero for none.
  std::array<unsigned, 3> cluster{};

  friend auto operator<=>(const launch_mode&, const launch_mode&) = default;
};

/// What is known of a kernel once it is loaded.
struct kernel_traits {
  std::vector<parameter> parameters;
  /// Empty, or one for each parameter.
  std::vector<std::string> parameter_names;
  /// The driver aligns parameters within a bank that starts at a multiple of 16 only, so one with a
  /// larger alignment may not lie where a C struct has it. Such a kernel takes a list of pointers.
  bool realigned = false;
  std::size_t static_shared_bytes = 0;
  unsigned registers = 0;
  bool launches_children = false;
  bool needs_cluster = false;
  std::optional<extent> required_cluster;

  [[nodiscard]] bool takes_nest() const noexcept {
    return !parameters.empty() && parameters.front().kind == parameter_kind::nest;
  }
};

/// A loaded function, with the limits that its launches must keep. Each launch mode has a twin of
/// its own, so that a launch, and a graph's structure, need only say which kernel. Thread-safe.
class kernel_state final : public loaded_kernel {
 public:
  /// Needs the device's context to be current. `code` owns `function`, unless it is null.
  /// Throws wrong_signature.
  kernel_state(device_state& on, ref<counted> code, CUfunction function, std::string called,
               const declaration& declared, const ptx_facts& facts);
  /// Only for in_mode.
  kernel_state(const kernel_state& plain, const launch_mode& how);

  /// It lives at least as long as this one.
  kernel_state& in_mode(const launch_mode& how);

  /// Whether cuLaunchKernel can launch it from packed arguments.
  [[nodiscard]] bool is_simple() const noexcept { return simple_; }
  [[nodiscard]] std::vector<void*> point_into(std::span<std::byte> arguments) const;
  /// The mode, as the driver takes it. Returns how many it wrote.
  unsigned write_attributes(std::span<CUlaunchAttribute, 2> into) const noexcept;

  /// For a shape that is not accepted: throws invalid_launch, unless it is rightly empty.
  void require_empty(const shape& geometry) const;
  /// Throws invalid_launch unless the kernel can run in this mode. All zero means no cluster.
  void require_mode(const launch_mode& how, const launch_size& size,
                    std::source_location site) const;
  [[noreturn]] void refuse(std::string_view field, const std::string& value,
                           const std::string& limit, std::source_location site) const;

  [[nodiscard]] std::int64_t max_threads() const noexcept { return max_threads_; }
  [[nodiscard]] std::size_t max_shared_bytes() const noexcept { return max_shared_bytes_; }
  [[nodiscard]] std::optional<extent> required_block() const noexcept {
    return min_threads_ > 0 ? std::optional{max_block_} : std::nullopt;
  }

  /// The driver's answers about occupancy, by question and what it depends on.
  using question = std::array<std::size_t, 3>;
  enum : std::size_t { best_block, resident_blocks, largest_cluster };
  /// `ask` runs with the device's context current.
  template <class Ask>
  unsigned remember(const question& asked, Ask ask) const {
    const std::scoped_lock lock{mutex_};
    if (const auto known = answers_.find(asked); known != answers_.end()) return known->second;
    if (answers_.size() == most_answers) answers_.clear();
    const device_scope scope{device};
    return answers_.emplace(asked, ask()).first->second;
  }

  CUfunc_st* const handle;
  const std::string name;
  /// Not zero.
  const std::uint32_t serial;
  const launch_mode mode;
  const kernel_traits traits;
  /// The device on which a plain launch needs no more checks than `accepts`, if any.
  const device_state* const unchecked_on;

 private:
  static constexpr std::size_t most_answers = 1024;

  ref<counted> program_;
  bool simple_;
  mutable std::mutex mutex_;
  mutable std::map<question, unsigned> answers_;
  std::map<launch_mode, ref<kernel_state>> twins_;
};

/// Throws invalid_launch for none.
inline const kernel_state& state_of(const loaded_kernel* kernel, std::source_location site) {
  if (!kernel) refuse_empty_kernel(site);
  return static_cast<const kernel_state&>(*kernel);
}

}  // namespace gantry::detail

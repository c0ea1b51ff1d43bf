#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include <gantry/stats.hpp>

namespace gantry::detail {

/// An executor's statistics for each kernel. Thread-safe.
class kernel_table {
 public:
  static constexpr std::size_t most_names = 1024;

  /// A loaded kernel's serial, its threads in a block, and its dynamic shared bytes.
  using variant = std::array<unsigned, 3>;
  struct facts {
    std::string_view name;
    unsigned registers;
    std::optional<double> occupancy;
  };

  /// Holds the lock, so that a batch takes it once.
  class editor {
   public:
    explicit editor(kernel_table& table) : table_{table}, lock_{table.mutex_} {}

    /// `find_out` gives the facts of a variant that has not been seen lately.
    template <class FindOut>
    kernel_stats& row(const variant& key, FindOut find_out) {
      const auto found = table_.variants_.find(key);
      const known& entry =
          found != table_.variants_.end() ? found->second : table_.add(key, find_out());
      entry.row->registers = entry.registers;
      entry.row->occupancy = entry.occupancy;
      return *entry.row;
    }

    void add_graph(std::chrono::nanoseconds device_time) noexcept {
      ++table_.timed_graphs_;
      table_.graph_device_time_ += device_time;
    }

   private:
    kernel_table& table_;
    std::scoped_lock<std::mutex> lock_;
  };

  /// With no totals.
  [[nodiscard]] stats_report read();

 private:
  struct known {
    kernel_stats* row;
    unsigned registers;
    std::optional<double> occupancy;
  };

  const known& add(const variant& key, const facts& found);

  std::mutex mutex_;
  std::map<std::string, kernel_stats> rows_;
  std::map<variant, known> variants_;
  std::uint64_t timed_graphs_ = 0;
  std::chrono::nanoseconds graph_device_time_{};
};

}  // namespace gantry::detail

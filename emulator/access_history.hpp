#pragma once

// Which commands have touched which bytes of one allocation, for GANTRY_EMULATOR_CHECK=races.

#include <bitset>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "emulator/engine/engine.hpp"
#include "emulator/vector_clock.hpp"

namespace gantry::emulator {

/// One run of one command.
struct deed {
  moment when;
  std::string name;  ///< What it is, and in which stream.
};

using deed_ref = std::shared_ptr<const deed>;

inline constexpr std::uint64_t page_bytes = 1024;
using byte_set = std::bitset<page_bytes>;

/// The bytes of one allocation that one command has touched, by page and by kind of access.
class touched_bytes {
 public:
  using page_map = std::map<std::pair<std::uint64_t, touch>, byte_set>;

  void add(touch how, std::uint64_t offset, std::uint64_t bytes);
  [[nodiscard]] const page_map& pages() const { return pages_; }

 private:
  page_map pages_;
};

/// A command that is in no order with the one that is being checked.
struct conflict {
  deed_ref other;
  std::uint64_t offset = 0;
  const char* other_verb = nullptr;
  const char* own_verb = nullptr;
};

/// A command is checked when it ends, against those that ended before it.
class access_history {
 public:
  /// Older marks are forgotten, which bounds the history at a few times the memory touched.
  static constexpr std::size_t marks_per_page = 16;

  /// Adds the commands that share a flag or a lock with this one.
  void find_partners(const touched_bytes& now, std::set<deed_ref>& partners) const;
  /// Partners are passed over: they may have ordered their accesses themselves.
  [[nodiscard]] std::optional<conflict> check(const touched_bytes& now, const vector_clock& known,
                                              const std::set<deed_ref>& partners) const;
  [[nodiscard]] std::optional<conflict> check_free(const vector_clock& known) const;
  void record(const touched_bytes& now, const deed_ref& by, const vector_clock& known);

  deed_ref allocated_by;  ///< Null unless a stream did.
  deed_ref freed_by;

 private:
  struct mark {
    deed_ref by;
    touch how;
    byte_set bytes;
  };

  [[nodiscard]] const std::vector<mark>& marks_in(std::uint64_t page) const;

  std::map<std::uint64_t, std::vector<mark>> pages_;  ///< The oldest mark first.
};

}  // namespace gantry::emulator

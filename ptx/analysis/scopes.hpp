#pragma once

#include <charconv>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/ir.hpp"

namespace gantry::ptx::analysis {

/// The variables that are visible during a walk through a body.
class scopes {
 public:
  struct binding {
    const variable* declared = nullptr;
    std::uint32_t serial = 0;  ///< Counts declarations, so an inner one has the higher.
    std::uint32_t index = 0;   ///< Within a range.
  };

  void open() { marks_.push_back(order_.size()); }

  void close() {
    for (; order_.size() > marks_.back(); order_.pop_back()) order_.back()->pop_back();
    marks_.pop_back();
  }

  void declare(const variable& declared) {
    stack& same_name = (declared.range ? ranges_ : singles_)[declared.name];
    // A second declaration in one scope replaces the first, which keeps the stacks short.
    if (same_name.empty() || same_name.back().depth != marks_.size()) {
      same_name.emplace_back();
      order_.push_back(&same_name);
    }
    same_name.back() = {&declared, ++serial_, marks_.size()};
  }

  [[nodiscard]] binding find(std::string_view name) const {
    binding best;
    if (const auto found = singles_.find(name); found != singles_.end() && !found->second.empty()) {
      best = {found->second.back().declared, found->second.back().serial};
    }
    // `%r12` may come from `%r<20>` or from `%r1<5>`.
    constexpr std::size_t most_digits = 10;
    for (std::size_t digits = 1; digits < name.size() && digits <= most_digits; ++digits) {
      const std::size_t split = name.size() - digits;
      if (name[split] < '0' || name[split] > '9') break;
      const auto found = ranges_.find(name.substr(0, split));
      std::uint32_t index = 0;
      if (found == ranges_.end() ||
          std::from_chars(name.data() + split, name.data() + name.size(), index).ec !=
              std::errc{}) {
        continue;
      }
      for (const entry& range : found->second) {
        if (index < *range.declared->range && range.serial > best.serial) {
          best = {range.declared, range.serial, index};
        }
      }
    }
    return best;
  }

 private:
  struct entry {
    const variable* declared;
    std::uint32_t serial;
    std::size_t depth;
  };
  using stack = std::vector<entry>;

  std::unordered_map<std::string_view, stack> singles_;
  std::unordered_map<std::string_view, stack> ranges_;
  std::vector<stack*> order_;
  std::vector<std::size_t> marks_;
  std::uint32_t serial_ = 0;
};

}  // namespace gantry::ptx::analysis

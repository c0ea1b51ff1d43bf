#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "ptx/ir.hpp"
#include "ptx/validate/need.hpp"

namespace gantry::ptx {

struct special_register {
  variable declared;
  need wants;
  bool may_be_narrowed = false;  ///< It was smaller in the first versions of PTX.
};

/// What a name stands for. Views the unit.
struct symbol {
  std::variant<std::monostate, const variable*, const function*, const label*, const prototype*,
               const target_list*, const special_register*>
      meaning;
  bool is_input = false;  ///< A parameter that the caller fills.

  explicit operator bool() const noexcept { return meaning.index() != 0; }

  template <class Kind>
  [[nodiscard]] const Kind* as() const noexcept {
    const auto* found = std::get_if<const Kind*>(&meaning);
    return found != nullptr ? *found : nullptr;
  }
};

/// Nested scopes. The outermost is the unit's, and around it are the special registers.
class symbol_table {
 public:
  void enter() { scopes_.emplace_back(); }
  void leave() { scopes_.pop_back(); }
  [[nodiscard]] std::size_t depth() const noexcept { return scopes_.size(); }

  /// Into the innermost scope. Returns what had the name there before, if anything did.
  symbol declare(std::string_view name, symbol meaning);

  /// Looks past what operands add to a name: `-a`, `%tid.x`.
  [[nodiscard]] symbol find(std::string_view name) const;

 private:
  struct numbered {
    std::uint64_t number;
    symbol meaning;
  };
  struct scope {
    std::unordered_map<std::string_view, symbol> names;
    // Both by the name without its number.
    std::unordered_map<std::string_view, numbered> ranges;
    std::unordered_map<std::string_view, numbered> lowest;
  };

  std::vector<scope> scopes_{1};
};

}  // namespace gantry::ptx

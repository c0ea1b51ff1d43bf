#pragma once

#include <optional>
#include <string_view>

#include <gantry/error.hpp>

#include "ptx/parser.hpp"
#include "ptx/validate/validate.hpp"

namespace gantry::ptx::analysis {

/// Gives `use` the unit that a text holds, or throws its first error as `errc::invalid_ptx`.
template <class Use>
auto with_checked_unit(std::string_view text, const std::optional<target>& instead, Use use) try {
  unit source = parse(text);
  for (const diagnostic& found : validate(source, instead)) {
    if (found.severity == severity::error) {
      throw parse_error{{found.line, found.column}, found.message};
    }
  }
  return use(source);
} catch (const parse_error& failure) {
  throw error{errc::invalid_ptx, failure.what()};
}

/// The function that an item defines, or null.
template <class Item>
auto* defined_function(Item& entry) {
  auto* found = std::get_if<function>(&entry);
  return found != nullptr && found->body ? found : nullptr;
}

}  // namespace gantry::ptx::analysis

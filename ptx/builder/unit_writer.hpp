#pragma once

#include <deque>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <gantry/detail/emission.hpp>

#include "ptx/ir.hpp"

namespace gantry::ptx::detail {

/// Not a name that a user can give.
inline constexpr std::string_view dynamic_shared_name = "$dynamic_shared";

[[noreturn]] void refuse_misuse(const std::string& why);

/// A kernel or device function, from its declaration on.
struct routine {
  /// With no body until it is defined.
  function code;
  std::vector<slot> parameters;
  std::optional<slot> result;
  /// Each goes before the statement with that index.
  std::vector<std::pair<std::size_t, std::string>> comments{};
  bool being_defined = false;
  bool withdrawn = false;

  /// "kernel 'saxpy'"
  [[nodiscard]] std::string label() const;
  [[nodiscard]] bool takes_nest() const noexcept {
    return !parameters.empty() && parameters.front().is == slot::form::nest;
  }
};

/// The inside of a builder.
class unit_writer {
 public:
  explicit unit_writer(const target& chosen);

  /// Throws for a bad or repeated name.
  symbol add(routine declared);
  void withdraw(std::size_t index);
  /// Throws for another builder's.
  routine& find(symbol wanted);
  [[nodiscard]] std::size_t size() const noexcept { return routines_.size(); }

  [[nodiscard]] std::string text() const;

 private:
  [[nodiscard]] unit assemble() const;

  target target_;
  std::uint64_t id_;
  /// A body may declare others, so they must stay in place.
  std::deque<routine> routines_;
  std::set<std::string> names_;
};

/// Throws unless it is a C identifier that PTX leaves free.
void require_identifier(std::string_view what, std::string_view name);

/// Never zero, and never the same twice.
std::uint64_t unique_number() noexcept;

variable parameter_for(const slot& passed, std::string name, bool of_kernel);

/// The declarations of the device runtime's functions that a spawn calls.
std::vector<function> device_runtime_declarations();

}  // namespace gantry::ptx::detail

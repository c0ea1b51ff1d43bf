#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/ir.hpp"
#include "ptx/validate/need.hpp"
#include "ptx/validate/validate.hpp"

namespace gantry::ptx {

inline constexpr std::size_t max_diagnostics = 100;
inline constexpr isa_version newest_isa{9, 0};

using message_parts = std::initializer_list<std::string_view>;

/// The parts in a row. Any may be users' text, so each is cut to a readable length.
[[nodiscard]] std::string sentence(message_parts parts);

/// Gathers the diagnostics for one target and version, and what the unit needs of any.
class findings {
 public:
  findings(const target& judged, isa_version version);

  [[nodiscard]] const target& judged() const noexcept { return judged_; }
  [[nodiscard]] isa_version version() const noexcept { return version_; }

  [[nodiscard]] bool full() const noexcept { return diagnostics_.size() == max_diagnostics; }

  void add(severity level, location where, std::string message);
  void error(location where, message_parts parts) { add(severity::error, where, sentence(parts)); }

  /// For a name that the tables lack. An ISA newer than they are may have it, so there it warns.
  void unknown(location where, std::string message);

  [[nodiscard]] bool meets(const need& wanted) const noexcept {
    return wanted.admits(judged_) && version_ >= wanted.isa;
  }

  /// Counts towards `least`.
  void note(const need& wanted);
  void report_unmet(location where, std::string_view feature, const need& wanted);

  /// Both of those.
  void require(location where, std::string_view feature, const need& wanted);

  [[nodiscard]] std::vector<diagnostic> sorted() &&;
  [[nodiscard]] requirements least() const;

 private:
  target judged_;
  isa_version version_;
  std::vector<diagnostic> diagnostics_;
  diagnostic overflow_{};  ///< Stands for all past the limit, if its message is set.
  std::vector<target> candidates_;
  isa_version least_isa_;
};

}  // namespace gantry::ptx

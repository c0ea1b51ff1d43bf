#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <gantry/ptx/async_copies.hpp>
#include <gantry/ptx/diagnostic.hpp>
#include <gantry/ptx/occupancy.hpp>
#include <gantry/ptx/pressure.hpp>
#include <gantry/ptx/target.hpp>

namespace gantry::ptx {

/// One parameter of a kernel.
struct parameter_report {
  std::string name;          ///< As the text spells it.
  std::string type;          ///< Such as "u64" or "b8[24]".
  std::uint64_t offset = 0;  ///< In bytes, among the kernel's arguments.
  std::uint64_t bytes = 0;   ///< Its size.
};

/// One kernel of a report.
struct kernel_report {
  std::string name;                          ///< As the text spells it.
  std::uint32_t line = 0;                    ///< Where it is declared, from 1.
  std::vector<parameter_report> parameters;  ///< In order.
  register_pressure pressure;                ///< Of its own body.
  /// What `occupancy` assumes: the highest pressure of the kernel and what it calls, cut to 255
  /// and to what its `.maxnreg`, `.maxntid`, `.reqntid` and `.minnctapersm` allow.
  std::uint32_t registers = 0;
  std::uint64_t shared_bytes = 0;  ///< Static only.
  /// For common block sizes that the kernel allows. Empty for a target before sm_75.
  std::vector<ptx::occupancy> occupancy;
};

/// What inspect finds. After a syntax error, only `diagnostics` is filled and `target` is empty.
struct report {
  std::string target;                               ///< The one that it was judged for.
  isa_version version;                              ///< The text's `.version`.
  std::string least_target;                         ///< The oldest that has all that the code uses.
  isa_version least_isa;                            ///< The same for the ISA version.
  std::vector<kernel_report> kernels;               ///< In the order of the text.
  std::vector<register_pressure> device_functions;  ///< Those that have a body.
  copy_plan copies;                                 ///< What plan_async_copies gives.
  std::vector<diagnostic> diagnostics;  ///< Validation's, and warnings of high pressure.

  /// Whether any diagnostic is more than a warning.
  [[nodiscard]] bool has_errors() const noexcept;
};

/// All that the toolkit can tell about PTX text, for its own target or for `instead`. Mistakes in
/// the text come back as diagnostics. Needs no driver.
[[nodiscard]] report inspect(std::string_view text, const std::optional<target>& instead = {});

}  // namespace gantry::ptx

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gantry::ptx {

/// The most registers that hold a needed value at once, and the first line after which they do.
struct pressure_peak {
  std::uint32_t count = 0;  ///< Zero if the function has none of that class.
  std::uint32_t line = 0;   ///< In the text, from 1.
};

/// The virtual registers of one function. It only estimates what `ptxas` will allocate.
struct register_pressure {
  std::string function;      ///< The kernel's or device function's name.
  pressure_peak total;       ///< In 32-bit registers. Predicates have registers of their own.
  pressure_peak predicates;  ///< Not part of the total.
  pressure_peak bits16;      ///< With the 8-bit ones.
  pressure_peak bits32;      ///< Each counts once in the total.
  pressure_peak bits64;      ///< Each counts twice in the total.
  pressure_peak bits128;     ///< Each counts four times in the total.
};

/// One entry for each kernel and device function that has a body. Throws invalid_ptx.
[[nodiscard]] std::vector<register_pressure> measure_pressure(std::string_view text);

}  // namespace gantry::ptx

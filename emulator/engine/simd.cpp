#include "emulator/engine/simd.hpp"

#include <algorithm>
#include <cstdlib>
#include <string_view>

namespace gantry::emulator {
namespace {

simd_level supported_simd_level() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    return simd_level::portable;
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  return wide ? simd_level::avx512 : simd_level::avx2;
#else
  return simd_level::portable;
#endif
}

}  // namespace

std::optional<simd_level> read_simd_level() {
  const char* const variable = std::getenv("GANTRY_EMULATOR_SIMD");
  const std::string_view limit = variable ? variable : "";
  if (limit.empty() || limit == "avx512") return supported_simd_level();
  if (limit == "avx2") return std::min(simd_level::avx2, supported_simd_level());
  if (limit == "portable") return simd_level::portable;
  return std::nullopt;
}

}  // namespace gantry::emulator

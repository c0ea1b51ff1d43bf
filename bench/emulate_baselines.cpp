// The emulate case's computations as scalar C++. The build gives this file -O2 and no vectoriser.

#include <bit>
#include <random>

#include "bench/emulate.hpp"

namespace gantry::bench {
namespace {

using aliased_float [[gnu::may_alias]] = float;

void scalar_saxpy(void* out, const void* first, const void* /*second*/, unsigned n, float a) {
  auto* y = static_cast<aliased_float*>(out);
  const auto* x = static_cast<const aliased_float*>(first);
  for (std::size_t i = 0; i < n; ++i) y[i] = a * x[i] + y[i];
}

void scalar_matmul(void* out, const void* first, const void* second, unsigned n, float /*unused*/) {
  auto* c = static_cast<aliased_float*>(out);
  const auto* a = static_cast<const aliased_float*>(first);
  const auto* b = static_cast<const aliased_float*>(second);
  for (std::size_t row = 0; row < n; ++row) {
    for (std::size_t column = 0; column < n; ++column) {
      float sum = 0;
      for (std::size_t k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
      c[row * n + column] = sum;
    }
  }
}

void scalar_mandelbrot(void* out, const void* /*first*/, const void* /*second*/, unsigned n,
                       float step) {
  auto* counts = static_cast<std::uint32_t*>(out);
  for (unsigned row = 0; row < n; ++row) {
    for (unsigned column = 0; column < n; ++column) {
      const float real = static_cast<float>(column) * step - 2.0F;
      const float imaginary = static_cast<float>(row) * step - 1.5F;
      float x = 0;
      float y = 0;
      unsigned count = 0;
      for (; count < 256 && x * x + y * y <= 4.0F; ++count) {
        const float next = x * x - y * y + real;
        y = (x + x) * y + imaginary;
        x = next;
      }
      counts[row * n + column] = count;
    }
  }
}

void scalar_gather(void* out, const void* first, const void* second, unsigned n, float /*unused*/) {
  auto* to = static_cast<std::uint32_t*>(out);
  const auto* table = static_cast<const std::uint32_t*>(first);
  const auto* indices = static_cast<const std::uint32_t*>(second);
  for (std::size_t i = 0; i < n; ++i) to[i] = table[indices[i]];
}

void scalar_serial_loop(void* out, const void* /*first*/, const void* /*second*/, unsigned n,
                        float /*unused*/) {
  std::uint32_t state = 1;
  for (unsigned i = 0; i < n; ++i) {
    state = state * 1664525U + i;
    state ^= state >> 13;
  }
  *static_cast<std::uint32_t*>(out) = state;
}

}  // namespace

std::vector<workload> make_workloads() {
  std::mt19937 random{1};
  const auto below = [&](std::size_t count, std::uint32_t limit) {
    words made(count);
    for (std::uint32_t& each : made) each = static_cast<std::uint32_t>(random() % limit);
    return made;
  };
  // Small whole numbers, so that sums are exact whether or not they are fused.
  const auto floats = [&](std::size_t count) {
    words made = below(count, 64);
    for (std::uint32_t& each : made) each = std::bit_cast<std::uint32_t>(static_cast<float>(each));
    return made;
  };
  constexpr unsigned n = 1 << 20;
  constexpr unsigned table = 1 << 16;
  // No power of two, at which the triple loop would thrash the cache and flatter the emulator.
  constexpr unsigned side = 240;
  constexpr std::size_t area = std::size_t{side} * side;
  constexpr std::array tiles{side / 16, side / 16};
  const words one(1);
  // clang-format off
  return {
      {"saxpy", scalar_saxpy, {n / 256, 1}, {256, 1}, n, 2, floats(n), floats(n), one},
      {"matmul", scalar_matmul, tiles, {16, 16}, side, 0, words(area), floats(area), floats(area)},
      {"divergent", scalar_mandelbrot, tiles, {16, 16}, side, 3.0F / side, words(area), one, one},
      {"gather", scalar_gather, {n / 256, 1}, {256, 1}, n, 0, words(n), floats(table), below(n, table)},
      {"one_lane", scalar_serial_loop, {1, 1}, {1, 1}, n / 2, 0, one, one, one}};
  // clang-format on
}

}  // namespace gantry::bench

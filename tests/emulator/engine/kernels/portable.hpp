#pragma once

// Computations that nvcc compiles for the engine and the host compiler for the expected answers.

#include <cmath>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define PORTABLE __host__ __device__ inline
#define PORTABLE_CALL __host__ __device__ __noinline__ inline
#else
#define PORTABLE inline
#define PORTABLE_CALL inline
#endif

namespace portable {

using u32 = std::uint32_t;
using u64 = std::uint64_t;

inline constexpr int results_per_thread = 128;

struct recorder {
  u64* next;

  template <class... T>
  PORTABLE void operator()(T... values) {
    (put(values), ...);
  }

  template <class T>
  PORTABLE void put(T value) {
    u64 bits = 0;
    memcpy(&bits, &value, sizeof value);
    *next++ = bits;
  }
};

template <class T>
PORTABLE void integer_operations(u64 x, u64 y, recorder& out) {
  const auto a = static_cast<T>(x);
  const auto b = static_cast<T>(y);
  const T divisor = b == 0 || b == static_cast<T>(-1) ? T{3} : b;
  const auto count = static_cast<u32>(y % (8 * sizeof(T)));
  out(static_cast<T>(x + y), static_cast<T>(x * y - x), static_cast<T>(a / divisor),
      static_cast<T>(a % divisor), static_cast<T>(a / 7), static_cast<T>(a >> count),
      static_cast<T>(x << count), a < b ? a : b, static_cast<T>((a & b) ^ ~(a | 5)), a >= b,
      static_cast<float>(a), static_cast<double>(b));
}

template <class F>
PORTABLE void float_operations(u64 x, u64 y, recorder& out) {
  const F a = static_cast<F>(static_cast<std::int32_t>(x)) / 1024;
  const F b = static_cast<F>(static_cast<std::int16_t>(y)) + F{0.5};
  out(a + b, a - b, a * b, a / b, std::fma(a, b, a), std::sqrt(std::fabs(a)), std::fmin(a, b),
      std::fmax(a, b), std::floor(a), std::ceil(a), std::trunc(a), std::rint(b),
      std::copysign(a, b), a < b, static_cast<int>(a), static_cast<u64>(std::fabs(a)),
      static_cast<float>(a), static_cast<double>(b));
}

PORTABLE void arithmetic(u64 x, u64 y, u64* results) {
  recorder out{results};
  integer_operations<std::int8_t>(x, y, out);
  integer_operations<std::uint16_t>(x, y, out);
  integer_operations<std::int16_t>(x, y, out);
  integer_operations<u32>(x, y, out);
  integer_operations<std::int32_t>(x, y, out);
  integer_operations<u64>(x, y, out);
  integer_operations<std::int64_t>(x, y, out);
  float_operations<float>(x, y, out);
  float_operations<double>(x, y, out);
}

struct record {
  char tag;
  double weight;
  short parts[3];
};

PORTABLE_CALL record reweigh(record value, u32 by) {
  value.weight += by;
  value.parts[by % 3] = static_cast<short>(value.tag - 300);
  return value;
}

PORTABLE_CALL u32 fibonacci(u32 n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

PORTABLE_CALL u32 collatz_steps(u32 n) {
  u32 steps = 0;
  for (u64 value = n + 1; value != 1; ++steps) value = value % 2 == 0 ? value / 2 : 3 * value + 1;
  return steps;
}

/// Divergent loops, a switch, a local array, recursion, structs and a function pointer.
PORTABLE u32 wander(u32 seed, record start) {
  u32 history[8] = {};
  u32 state = seed;
  for (u32 round = 0; round < 3 + seed % 11; ++round) {
    state = state * 1664525 + 1013904223;
    switch (state >> 29) {
      case 0: continue;
      case 1: history[state >> 8 & 7] += fibonacci(state >> 12 & 7); break;
      case 2: start = reweigh(start, state >> 24); break;
      case 3: state ^= (state & 256 ? fibonacci : collatz_steps)(state >> 16 & 7); break;
      case 4:
        if (round > 6) return state;
        break;
      case 5: state += collatz_steps(seed); break;
      default: history[round % 8] ^= state;
    }
  }
  return state + history[seed % 8] + static_cast<u32>(start.weight) + start.parts[seed % 3];
}

/// Values that are linear in the thread's index, taken across the points where they wrap.
PORTABLE u64 wrap_around(u32 index, u32 base, u32 step) {
  const u32 value = base + index * step;
  const auto as_signed = static_cast<std::int32_t>(value);
  u64 result = u64{value} * 12 + static_cast<u64>(std::int64_t{as_signed} * -3) + (value << 7);
  if (value < base) result += 1000;
  if (as_signed > 40) result ^= u64{index} * index;
  return result;
}

}  // namespace portable

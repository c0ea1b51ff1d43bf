#pragma once

#include <gantry/ptx/builder/memory.hpp>

// The tensor cores. All of a warp's threads make each call together, and each holds the fragment
// that the PTX manual gives it.
namespace gantry::ptx {

/// ldmatrix: N matrices of 8 x 8. Thread i gives row i % 8 of matrix i / 8, aligned to 16 bytes.
template <std::size_t N, class T, detail::one_of<half, bfloat16> U = std::remove_const_t<T>>
  requires(N == 1 || N == 2 || N == 4)
auto load_matrices(const pointer<T, space::shared>& row, bool transposed = false) {
  using pair = std::conditional_t<std::same_as<U, half>, half2, bfloat16x2>;
  std::array<detail::term, N> terms{};
  detail::load_matrices(detail::access::state(row), transposed, detail::type_of<pair>(), terms);
  return detail::values_of<pair>(terms);
}

/// mma: adds a x b to a 16 x 8 matrix, with `a` by rows and `b` by columns. Fragments of 2 and 1
/// make m16n8k8. Those of 4 and 2 make m16n8k16, which needs sm_80, as bfloat16 does.
template <detail::one_of<half2, bfloat16x2> Pair, std::size_t N>
  requires(N == 1 || N == 2)
void multiply_matrices(std::array<var<float>, 4>& sums, const std::array<value<Pair>, 2 * N>& a,
                       const std::array<value<Pair>, N>& b) {
  detail::multiply_matrices(detail::terms_of(sums), detail::terms_of(a), detail::terms_of(b));
}

}  // namespace gantry::ptx

// A dot product for any length and any number of blocks: a grid-stride loop, then shuffles within
// each warp, shared memory within each block, and an atomic across the grid.

#include <gantry/gantry.hpp>
#include <gantry/ptx/builder.hpp>

#include <numeric>

#include "examples/common.hpp"

namespace ptx = gantry::ptx;
using dot_signature = void(const float*, const float*, std::uint64_t, double*);

constexpr unsigned dot_threads = 256;

/// In the warp's first lane.
ptx::value<double> warp_sum(ptx::value<double> own) {
  ptx::var sum{own};
  for (unsigned apart = 16; apart > 0; apart /= 2) sum += ptx::shuffle_down(sum, apart);
  return sum;
}

void write_dot(ptx::pointer<const float> a, ptx::pointer<const float> b,
               ptx::value<std::uint64_t> n, ptx::pointer<double> total) {
  ptx::var sum{0.0};
  ptx::for_(ptx::global_index<std::uint64_t>(), n, ptx::global_size<std::uint64_t>(), [&](auto i) {
    sum = ptx::fma(ptx::convert<double>(a[i]), ptx::convert<double>(b[i]), sum);
  });

  const auto of_warps = ptx::shared<double>(dot_threads / 32);
  const ptx::value thread = ptx::thread_index();
  const ptx::value of_this_warp = warp_sum(sum);
  ptx::if_(thread % 32 == 0, [&] { of_warps[thread / 32] = of_this_warp; });
  ptx::barrier();
  ptx::if_(thread == 0, [&] {
    ptx::var of_block{0.0};
    for (unsigned warp = 0; warp < dot_threads / 32; ++warp) of_block += of_warps[warp];
    ptx::atomic_add(total, of_block);
  });
}

int main() try {
  ptx::builder code;
  code.kernel<dot_signature>("dot", {"a", "b", "n", "total"}, write_dot, {.block = dot_threads});

  const gantry::device device;
  gantry::executor gpu{device};
  const gantry::kernel<dot_signature> dot{gantry::program::from_ptx(device, code.text()), "dot"};

  // Whole numbers, so that the order of the additions makes no difference.
  const request input{3, 100'003};
  gantry::job job = gpu.make_job();
  const auto a = job.allocate<float>(input.xs.size()), b = job.allocate<float>(input.ys.size());
  const auto total = job.allocate<double>(1);
  job.upload(input.xs, a);
  job.upload(input.ys, b);

  std::size_t right = 0, tried = 0;
  for (const std::ptrdiff_t n : {0, 1, 33, 256, 257, 100'003}) {
    const double expected =
        std::inner_product(input.xs.begin(), input.xs.begin() + n, input.ys.begin(), 0.0);
    for (const gantry::extent& grid : {{1}, {3}, {500}, gantry::fill_device(dot).grid}) {
      job.fill(total, 0);
      job.launch(dot, {.grid = grid, .block = dot_threads}, a, b, n, total);
      right += job.download(total).get()[0] == expected;
      ++tried;
    }
  }
  return report(device, right, tried, "dot products, of several lengths and grids,");
} catch (const std::exception& failure) {
  return report(failure);
}

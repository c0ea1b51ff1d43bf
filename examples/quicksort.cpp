// A quicksort whose kernel, in quicksort.cu, spawns itself for each side of its pivot.

#include <gantry/gantry.hpp>

#include <algorithm>
#include <numeric>
#include <random>

#include "examples/common.hpp"

int main() try {
  const gantry::device device;
  gantry::executor gpu{device};
  const gantry::kernel<void(gantry::nest, unsigned*, unsigned*, unsigned)> quicksort{
      gantry::program::from_file(device, kernel_file("quicksort.ptx")), "quicksort"};

  // The worst case is far past the budget. Real keys stay within it, and the kernel copes if not.
  const gantry::nested tree{{.block = 512},
                            {.max_depth = 24, .sync_depth = 9, .child_threads = 512}};
  const gantry::nested_plan worst = gantry::plan(tree, 2);
  std::cout << "At worst " << worst.peak_pending << " launches are pending, of a budget of "
            << tree.limits.max_pending << ".\n";

  constexpr unsigned n = 1'000'000;
  std::vector<unsigned> random(n), sorted(n), equal(n, 7);
  std::ranges::generate(
      random, [draw = std::mt19937{1}]() mutable { return static_cast<unsigned>(draw()); });
  std::iota(sorted.begin(), sorted.end(), 0);

  std::size_t right = 0;
  for (std::vector<unsigned>* input : {&random, &sorted, &equal}) {
    gantry::job job = gpu.make_job();
    const auto keys = job.allocate<unsigned>(n), spare = job.allocate<unsigned>(n);
    job.upload(*input, keys);
    job.launch(quicksort, tree, keys, spare, n);
    std::ranges::sort(*input);
    right += job.download(keys).get() == *input;
  }
  return report(device, right, 3, "sorts of a million keys (random, sorted and all equal)");
} catch (const std::exception& failure) {
  return report(failure);
}

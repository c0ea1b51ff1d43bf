// Splits one large saxpy over all the streams, so that each part's copies overlap the others' work.

#include <gantry/gantry.hpp>

#include "examples/common.hpp"

int main() try {
  const gantry::device device;
  gantry::executor gpu{device, {.streams = 8}};
  const saxpy_kernel saxpy{gantry::program::from_file(device, kernel_file("saxpy.ptx")), "saxpy"};
  const request input{7, 1'000'003};
  const std::size_t n = input.xs.size();

  gantry::job job = gpu.make_job();
  const auto x = job.allocate<float>(n), y = job.allocate<float>(n);
  gantry::fan_out(job, n, [&](gantry::job& branch, gantry::part part) {
    const auto xs = x.slice(part.offset, part.count), ys = y.slice(part.offset, part.count);
    branch.upload(std::span{input.xs}.subspan(part.offset, part.count), xs);
    branch.upload(std::span{input.ys}.subspan(part.offset, part.count), ys);
    branch.launch(saxpy, gantry::cover(part.count), 2.0f, xs, ys, part.count);
  });
  const std::vector<float> answer = job.download(y).get();  // after every branch

  const std::vector<float> expected = input.expected();
  std::size_t right = 0;
  for (std::size_t i = 0; i < n; ++i) right += answer[i] == expected[i];
  return report(device, right, n, "elements");
} catch (const std::exception& failure) {
  return report(failure);
}

// One Boost fiber for each request. The code reads as if it blocked, but only the fiber waits.

#include <gantry/fiber.hpp>
#include <gantry/gantry.hpp>

#include <boost/fiber/future.hpp>

#include "examples/common.hpp"

std::vector<float> serve(gantry::executor& gpu, const saxpy_kernel& saxpy, const request& input) {
  gantry::job job = gantry::this_fiber::get(gpu.admit());  // waits while 32 jobs are live
  const std::size_t n = input.xs.size();
  const auto x = job.allocate<float>(n), y = job.allocate<float>(n);
  job.upload(input.xs, x);
  job.upload(input.ys, y);
  job.launch(saxpy, gantry::cover(n), 2.0f, x, y, n);
  return gantry::this_fiber::get(job.download(y));
}

int main() try {
  const gantry::device device;
  gantry::executor gpu{device, {.max_jobs = 32}};
  const saxpy_kernel saxpy{gantry::program::from_file(device, kernel_file("saxpy.ptx")), "saxpy"};

  std::vector<boost::fibers::future<bool>> verdicts(128);
  for (std::size_t id = 0; id < verdicts.size(); ++id) {
    verdicts[id] = boost::fibers::async([&, id] {
      const request input{id};
      return serve(gpu, saxpy, input) == input.expected();
    });
  }
  for (auto& verdict : verdicts) verdict.wait();

  std::size_t right = 0;
  for (auto& verdict : verdicts) right += verdict.get();
  return report(device, right, verdicts.size(), "requests from fibers");
} catch (const std::exception& failure) {
  return report(failure);
}

#include <gantry/gantry.hpp>
#if defined(WITH_FIBER)
#include <gantry/fiber.hpp>
#elif defined(WITH_TBB)
#include <gantry/tbb.hpp>
#endif

#include <iostream>

int main() {
  const gantry::device device;
  gantry::executor gpu{device};
  gantry::job job = gpu.make_job();
  const gantry::buffer<int> numbers = job.allocate<int>(2);
  job.fill(numbers, 7);
#if defined(WITH_FIBER)
  const std::vector<int> answer = gantry::this_fiber::get(job.download(numbers));
#elif defined(WITH_TBB)
  const std::vector<int> answer = gantry::this_task::get(job.download(numbers));
#else
  const std::vector<int> answer = job.download(numbers).get();
#endif
  std::cout << "driver: " << device.properties().driver << "\n";
  return answer == std::vector{7, 7} ? 0 : 1;
}

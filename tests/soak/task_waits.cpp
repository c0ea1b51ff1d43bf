// The waits that switch stacks. Each shares its thread with a second wait, so that one is suspended
// while the other runs.

#include <oneapi/tbb/task_group.h>
#include <boost/fiber/future.hpp>

#include <gantry/fiber.hpp>
#include <gantry/tbb.hpp>

#include "tests/soak/soak.hpp"

namespace gantry::soak {

words by_fiber(future<words>& result) {
  const future<> same = result;
  auto values = boost::fibers::async([&] { return this_fiber::get(result); });
  boost::fibers::async([&] { this_fiber::get(same); }).wait();
  return values.get();
}

words by_task(future<words>& result) {
  const future<> same = result;
  words values;
  oneapi::tbb::task_group tasks;
  tasks.run([&] { values = this_task::get(result); });
  tasks.run_and_wait([&] { this_task::get(same); });
  return values;
}

}  // namespace gantry::soak

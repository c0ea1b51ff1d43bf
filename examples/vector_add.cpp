// A kernel written in C++ while the program runs, with no compiler on the machine, and launched by
// occupancy and by name.

#include <gantry/gantry.hpp>
#include <gantry/ptx/builder.hpp>

#include "examples/common.hpp"

namespace ptx = gantry::ptx;
using gantry::arg;
using add_signature = void(const float*, const float*, float*, unsigned);

int main() try {
  ptx::builder code;
  code.kernel<add_signature>("add", {"a", "b", "sum", "n"}, [](auto a, auto b, auto sum, auto n) {
    const ptx::value i = ptx::global_index();
    ptx::if_(i < n, [&] { sum[i] = a[i] + b[i]; });
  });

  const gantry::device device;
  gantry::executor gpu{device};
  const gantry::kernel<add_signature> add{gantry::program::from_ptx(device, code.text()), "add"};

  const request input{7, 100'003};
  const std::size_t n = input.xs.size();
  gantry::job job = gpu.make_job();
  const auto a = job.allocate<float>(n), b = job.allocate<float>(n), sum = job.allocate<float>(n);
  job.upload(input.xs, a);
  job.upload(input.ys, b);
  const gantry::shape shape = gantry::by_occupancy(add, n);
  job.launch(add, shape, arg{"n", n}, arg{"a", a}, arg{"b", b}, arg{"sum", sum});
  const std::vector<float> sums = job.download(sum).get();
  std::cout << to_string(add, shape, a, b, sum, n) << "\n";

  std::size_t right = 0;
  for (std::size_t i = 0; i < n; ++i) right += sums[i] == input.xs[i] + input.ys[i];
  return report(device, right, n, "sums");
} catch (const std::exception& failure) {
  return report(failure);
}

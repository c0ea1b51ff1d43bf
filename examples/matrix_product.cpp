// A matrix product of any size, through tiles in shared memory. The C++ loop over a tile unrolls.

#include <gantry/gantry.hpp>
#include <gantry/ptx/builder.hpp>

#include "examples/common.hpp"

namespace ptx = gantry::ptx;
using product_signature = void(const float*, const float*, float*, unsigned, unsigned, unsigned);

constexpr unsigned tile = 16;

void write_product(ptx::pointer<const float> a, ptx::pointer<const float> b, ptx::pointer<float> c,
                   ptx::value<unsigned> rows, ptx::value<unsigned> inner,
                   ptx::value<unsigned> columns) {
  const auto a_tile = ptx::shared<float>(std::size_t{tile} * tile);
  const auto b_tile = ptx::shared<float>(std::size_t{tile} * tile);
  const ptx::value x = ptx::thread_index(), y = ptx::thread_index(ptx::axis::y);
  const ptx::value column = ptx::global_index(), row = ptx::global_index(ptx::axis::y);

  ptx::var sum{0.0f};
  ptx::for_(0, inner, tile, [&](auto start) {
    ptx::var from_a{0.0f}, from_b{0.0f};
    ptx::if_(row < rows && start + x < inner, [&] { from_a = a[row * inner + start + x]; });
    ptx::if_(start + y < inner && column < columns,
             [&] { from_b = b[(start + y) * columns + column]; });
    a_tile[y * tile + x] = from_a;
    b_tile[y * tile + x] = from_b;
    ptx::barrier();
    const auto a_row = a_tile + y * tile, b_column = b_tile + x;
    for (unsigned k = 0; k < tile; ++k) sum = ptx::fma(a_row[k], b_column[k * tile], sum);
    ptx::barrier();
  });
  ptx::if_(row < rows && column < columns, [&] { c[row * columns + column] = sum; });
}

int main() try {
  ptx::builder code;
  code.kernel<product_signature>("product", {"a", "b", "c", "rows", "inner", "columns"},
                                 write_product, {.block = {{tile, tile}}});

  const gantry::device device;
  gantry::executor gpu{device};
  const gantry::kernel<product_signature> product{gantry::program::from_ptx(device, code.text()),
                                                  "product"};

  constexpr std::size_t rows = 70, inner = 45, columns = 101;
  std::vector<float> left(rows * inner), right(inner * columns);
  for (std::size_t i = 0; i < left.size(); ++i) left[i] = static_cast<float>(i % 13) - 6;
  for (std::size_t i = 0; i < right.size(); ++i) right[i] = static_cast<float>(i % 7) - 2;

  gantry::job job = gpu.make_job();
  const auto a = job.allocate<float>(left.size()), b = job.allocate<float>(right.size());
  const auto c = job.allocate<float>(rows * columns);
  job.upload(left, a);
  job.upload(right, b);
  job.launch(product, gantry::by_occupancy(product, columns, rows), a, b, c, rows, inner, columns);
  const std::vector<float> result = job.download(c).get();

  std::size_t same = 0;
  for (std::size_t i = 0; i < result.size(); ++i) {
    float expected = 0;
    for (std::size_t k = 0; k < inner; ++k) {
      expected += left[i / columns * inner + k] * right[k * columns + i % columns];
    }
    same += result[i] == expected;
  }
  return report(device, same, result.size(), "elements of the product");
} catch (const std::exception& failure) {
  return report(failure);
}

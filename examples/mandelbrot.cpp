// An adaptive Mandelbrot set. A block looks at the border of its square. If that is all one dwell
// it fills the square, and otherwise it spawns a grid for the four quarters.
// Usage: example-mandelbrot [FILE.png]

#include <png.h>

#include <gantry/gantry.hpp>
#include <gantry/ptx/builder.hpp>

#include <cmath>

#include "examples/common.hpp"

namespace ptx = gantry::ptx;
using number = ptx::value<unsigned>;
using square_signature = void(gantry::nest, std::uint16_t*, unsigned, unsigned, unsigned);

constexpr unsigned width = 1024, height = 768, first_side = 128, square_threads = 128;
constexpr unsigned most_dwell = 200;
/// Set in a pixel on the top or left edge of a square.
constexpr unsigned edge_bit = 0x8000;

constexpr float pixel_size = 3.2f / width, left_end = -2.25f, top_end = -1.2f;

unsigned dwell_on_host(unsigned x, unsigned y) {
  const float cx = std::fma(static_cast<float>(x), pixel_size, left_end);
  const float cy = std::fma(static_cast<float>(y), pixel_size, top_end);
  unsigned dwell = 0;
  for (float zx = 0, zy = 0; dwell < most_dwell && std::fma(zx, zx, zy * zy) < 4; ++dwell) {
    zy = std::fma(2 * std::exchange(zx, std::fma(zx, zx, std::fma(-zy, zy, cx))), zy, cy);
  }
  return dwell;
}

number write_dwell(number x, number y) {
  const ptx::value cx = ptx::fma(ptx::convert<float>(x), pixel_size, left_end);
  const ptx::value cy = ptx::fma(ptx::convert<float>(y), pixel_size, top_end);
  ptx::var<float> zx, zy;
  ptx::var<unsigned> dwell;
  ptx::while_([&] { return dwell < most_dwell && ptx::fma(zx, zx, zy * zy) < 4.0f; },
              [&] {
                const ptx::value twice = zx * 2.0f;
                zx = ptx::fma(zx, zx, ptx::fma(-zy, zy, cx));
                zy = ptx::fma(twice, zy, cy);
                dwell += 1;
              });
  return dwell;
}

std::string write_kernel() {
  ptx::builder code;
  const auto dwell_at = code.function<unsigned(unsigned, unsigned)>("dwell_at", write_dwell);
  const auto square =
      code.declare_kernel<square_signature>("square", {"image", "left", "top", "side"});
  code.define(square, [&](auto image, number grid_left, number grid_top, number side) {
    const number left = grid_left + ptx::block_index() * side;
    const number top = grid_top + ptx::block_index(ptx::axis::y) * side;
    const number thread = ptx::thread_index();
    const auto flags = ptx::shared<unsigned>(2);
    const auto is_mixed = flags, is_delegated = flags + 1;
    ptx::if_(thread < 2, [&] { flags[thread] = 0; });
    ptx::barrier();

    const number corner = dwell_at(left, top);
    ptx::for_(thread, 4 * side, square_threads, [&](number i) {
      const number along = i % side, across = (i / side % 2) * (side - 1);
      const ptx::value upright = i < 2 * side;
      const number dwell = dwell_at(left + ptx::select(upright, across, along),
                                    top + ptx::select(upright, along, across));
      ptx::if_(dwell != corner, [&] { ptx::atomic_or(is_mixed, 1); });
    });
    ptx::barrier();
    // Past max_depth or max_pending, this block does the work itself.
    ptx::if_(thread == 0 && *is_mixed != 0, [&] {
      const ptx::child_shape quarters{{2, 2}, {square_threads}};
      *is_delegated =
          ptx::convert<unsigned>(ptx::try_spawn(square, quarters, image, left, top, side / 2));
    });
    ptx::barrier();
    ptx::if_(*is_delegated != 0, [] { ptx::return_(); });

    ptx::for_(thread, side * side, square_threads, [&](number i) {
      const number x = i % side, y = i / side;
      ptx::var dwell{corner};
      ptx::if_(*is_mixed != 0, [&] { dwell = dwell_at(left + x, top + y); });
      ptx::if_(x == 0 || y == 0, [&] { dwell |= edge_bit; });
      image[(top + y) * width + left + x] = ptx::convert<std::uint16_t>(dwell);
    });
  });
  return code.text();
}

void save(const std::vector<std::uint16_t>& image, const char* path) {
  std::vector<std::uint8_t> colours;
  for (const unsigned pixel : image) {
    const unsigned dwell = pixel & ~edge_bit;
    const double heat = dwell == most_dwell ? 0 : std::sqrt(dwell / double{most_dwell});
    for (const double power : {1.1, 0.8, 0.45}) {
      const double level = std::min(1.0, 1.25 * std::pow(heat, power));
      const double shown = pixel & edge_bit ? 0.3 + 0.7 * level : level;
      colours.push_back(static_cast<std::uint8_t>(255 * shown));
    }
  }
  png_image file{
      .version = PNG_IMAGE_VERSION, .width = width, .height = height, .format = PNG_FORMAT_RGB};
  if (!png_image_write_to_file(&file, path, 0, colours.data(), 0, nullptr)) {
    throw std::runtime_error{std::string{"cannot write "} + path + ": " + file.message};
  }
  std::cout << "The picture is in " << path << ".\n";
}

int main(int argc, char** argv) try {
  const gantry::device device;
  gantry::executor gpu{device};
  const gantry::kernel<square_signature> square{gantry::program::from_ptx(device, write_kernel()),
                                                "square"};
  const gantry::nested tree{
      {.grid = {width / first_side, height / first_side}, .block = square_threads},
      {.max_depth = 4, .sync_depth = 3}};

  gantry::job job = gpu.make_job();
  const auto pixels = job.allocate<std::uint16_t>(std::size_t{width} * height);
  job.launch(square, tree, pixels, 0, 0, first_side);
  const std::vector<std::uint16_t> image = job.download(pixels).get();
  save(image, argc > 1 ? argv[1] : "mandelbrot.png");

  // A filled square can hide a filament thinner than a pixel, but its edges were worked out.
  std::size_t right = 0, edges = 0;
  for (unsigned i = 0; i < image.size(); ++i) {
    if (!(image[i] & edge_bit)) continue;
    ++edges;
    right += (image[i] & ~edge_bit) == dwell_on_host(i % width, i / width);
  }
  return report(device, right, std::max<std::size_t>(edges, 1), "pixels on the squares' edges");
} catch (const std::exception& failure) {
  return report(failure);
}

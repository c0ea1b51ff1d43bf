#include "examples/gpt2/model.hpp"

#include <algorithm>

#include "examples/common.hpp"

namespace gpt2 {
namespace {

std::string name_of(const std::filesystem::path& folder) {
  if (std::error_code unused; !std::filesystem::is_directory(folder, unused))
    throw bad_model{folder, "there is no such folder; scripts/get-gpt2 downloads a model"};
  const std::filesystem::path whole = std::filesystem::absolute(folder / "").lexically_normal();
  return whole.parent_path().filename();
}

std::vector<float> transposed(const std::vector<float>& from, std::size_t rows) {
  constexpr std::size_t band = 16;  // A cache line of the result.
  const std::size_t columns = from.size() / rows;
  std::vector<float> to(from.size());
  for (std::size_t first = 0; first < rows; first += band) {
    for (std::size_t column = 0; column < columns; ++column) {
      for (std::size_t row = first; row < std::min(first + band, rows); ++row)
        to[column * rows + row] = from[row * columns + column];
    }
  }
  return to;
}

}  // namespace

model::model(const gantry::device& device, gantry::executor& gpu,
             const std::filesystem::path& folder)
    : name{name_of(folder)},
      sizes{read_config(folder / "config.json")},
      words{folder, sizes},
      kernels{gantry::program::from_file(device, kernel_file("gpt2.ptx"))} {
  tensor_file file{folder / "model.safetensors"};
  gantry::job job = gpu.make_job({.name = "load " + name});
  const auto upload = [&](std::vector<float> values) {
    floats on_device = device.allocate<float>(values.size());
    job.finished().get();  // So the host reads one tensor while the one before it travels.
    job.upload(std::move(values), on_device);
    return on_device;
  };
  const auto load = [&](const std::string& part, const tensor_file::dimensions& shape) {
    return affine{upload(file.take(part + ".weight", shape)),
                  upload(file.take(part + ".bias", {shape.back()}))};
  };

  const std::uint64_t width = sizes.width, inner = sizes.inner_width;
  places = upload(file.take("wpe.weight", {sizes.context, width}));
  for (unsigned i = 0; i < sizes.layers; ++i) {
    const std::string prefix = "h." + std::to_string(i) + ".";
    layers.push_back({.attention_norm = load(prefix + "ln_1", {width}),
                      .qkv = load(prefix + "attn.c_attn", {width, 3 * width}),
                      .attention_out = load(prefix + "attn.c_proj", {width, width}),
                      .mlp_norm = load(prefix + "ln_2", {width}),
                      .expand = load(prefix + "mlp.c_fc", {width, inner}),
                      .contract = load(prefix + "mlp.c_proj", {inner, width})});
  }
  final_norm = load("ln_f", {width});
  head = {upload(transposed(file.take("wte.weight", {sizes.vocabulary, width}), sizes.vocabulary)),
          upload(std::vector<float>(sizes.vocabulary))};
  file.expect_nothing_else();
  job.finished().get();
}

}  // namespace gpt2

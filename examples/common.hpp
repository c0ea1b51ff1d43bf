#pragma once

#include <cstddef>
#include <exception>
#include <filesystem>
#include <iostream>
#include <string_view>
#include <vector>

#include <gantry/gantry.hpp>

using saxpy_kernel = gantry::kernel<void(float, const float*, float*, unsigned)>;

/// The build puts kernels/ beside bin/.
inline std::filesystem::path kernel_file(const char* name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../kernels" / name;
}

/// Input that differs from one request to the next, in numbers that floats hold exactly.
struct request {
  request() = default;
  explicit request(std::size_t id, std::size_t size = 0) {
    for (std::size_t i = 0; i < (size > 0 ? size : 1000 + 37 * id); ++i) {
      xs.push_back(static_cast<float>((i + id) % 4096));
      ys.push_back(static_cast<float>(id));
    }
  }

  /// What saxpy gives with a = 2.
  [[nodiscard]] std::vector<float> expected() const {
    std::vector<float> result = ys;
    for (std::size_t i = 0; i < xs.size(); ++i) result[i] += 2 * xs[i];
    return result;
  }

  std::vector<float> xs, ys;
};

/// Says how it went and which driver ran it, and gives the exit status.
inline int report(const gantry::device& device, std::size_t right, std::size_t total,
                  std::string_view what) {
  std::cout << right << " of " << total << " " << what << " were right.\n"
            << "They ran on " << device.properties().name
            << (device.is_emulated() ? ", which is the CPU and not a GPU" : "") << ", through "
            << device.properties().driver << ".\n";
  return right == total ? 0 : 1;
}

inline int report(const std::exception& failure) {
  std::cerr << failure.what() << "\n";
  return 1;
}

#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <gantry/detail/access.hpp>
#include <gantry/detail/counted.hpp>
#include <gantry/device.hpp>

namespace gantry {

/// Device code, loaded on one device. Copies, kernels and launches share it. Thread-safe.
/// Loading blocks, and takes at most 256 MiB.
class program {
 public:
  /// PTX, a cubin or a fatbin, told apart by content. Throws unreadable_file, or as those below.
  static program from_file(const device& device, const std::filesystem::path& path);
  /// Throws invalid_ptx, with the line and column and the driver's log.
  static program from_ptx(const device& device, std::string_view text);
  /// A cubin or a fatbin. Throws invalid_image.
  static program from_image(const device& device, std::span<const std::byte> image);

  /// The kernels that it holds, sorted.
  [[nodiscard]] std::vector<std::string> kernel_names() const;

 private:
  friend detail::access;
  explicit program(detail::ref<detail::counted> state) noexcept : state_{std::move(state)} {}

  detail::ref<detail::counted> state_;
};

}  // namespace gantry

#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <gantry/detail/access.hpp>
#include <gantry/detail/counted.hpp>
#include <gantry/device.hpp>

namespace gantry {

/// Device code, loaded on one device. Copies, kernels and launches share it. Thread-safe.
/// Loading blocks, and refuses input over 256 MiB. The input need not outlive the call.
class program {
 public:
  /// Loads PTX, a cubin or a fatbin, told apart by content. Throws unreadable_file, invalid_ptx or
  /// invalid_image.
  [[nodiscard]] static program from_file(const device& device, const std::filesystem::path& path);
  /// Has the driver compile PTX. Throws invalid_ptx, with the line and column and the driver's log.
  [[nodiscard]] static program from_ptx(const device& device, std::string_view text);
  /// Loads a cubin or a fatbin. Throws invalid_image.
  [[nodiscard]] static program from_image(const device& device, std::span<const std::byte> image);

  /// The kernels that it holds, sorted.
  [[nodiscard]] std::vector<std::string> kernel_names() const;

 private:
  friend detail::access;
  explicit program(detail::ref<detail::counted> state) noexcept : state_{std::move(state)} {}

  detail::ref<detail::counted> state_;
};

}  // namespace gantry

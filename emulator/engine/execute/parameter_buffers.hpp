#pragma once

#include <utility>
#include <vector>

#include "emulator/engine/code.hpp"

namespace gantry::emulator {

/// A launch from the device, as its caller described it.
struct child_request {
  const loaded_kernel* kernel = nullptr;  ///< Null in a buffer that is not in use.
  extent grid;
  extent block;
  u32 shared_bytes = 0;
  std::vector<std::byte> parameters;
};

/// The launches that a block's threads have begun and not yet made. Each has an address, at which
/// its thread stores the parameters.
class parameter_buffers {
 public:
  void reset() {
    requests_.clear();
    unused_.clear();
  }

  /// Zero if there are too many.
  u64 open(child_request request) {
    constexpr std::size_t most = 65'536;
    if (unused_.empty()) {
      if (requests_.size() == most) return 0;
      unused_.push_back(requests_.size());
      requests_.emplace_back();
    }
    const u64 index = unused_.back();
    unused_.pop_back();
    requests_[index] = std::move(request);
    return buffer_window + index * spacing;
  }

  /// The open buffer at or just before `address`. Its base is zero if there is none.
  [[nodiscard]] region find(u64 address) {
    const u64 index = (address - buffer_window) / spacing;
    if (index >= requests_.size() || requests_[index].kernel == nullptr) return {};
    std::vector<std::byte>& bytes = requests_[index].parameters;
    return {buffer_window + index * spacing, bytes.size(), bytes.data()};
  }

  /// The request has no kernel unless `open` gave the address.
  child_request close(u64 address) {
    if (address == 0 || find(address).base != address) return {};
    const u64 index = unused_.emplace_back((address - buffer_window) / spacing);
    return std::exchange(requests_[index], {});
  }

 private:
  static constexpr u64 spacing = u64{2} * max_child_parameter_bytes;

  std::vector<child_request> requests_;
  std::vector<u64> unused_;
};

}  // namespace gantry::emulator

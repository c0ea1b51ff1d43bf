#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <deque>
#include <span>
#include <vector>

#include "emulator/engine/engine.hpp"
#include "ptx/parser.hpp"

namespace gantry::emulator {

template <class T>
struct device_array : std::span<T> {
  std::uint64_t address = 0;

  [[nodiscard]] std::vector<T> values() const { return {this->begin(), this->end()}; }
};

struct test_shape {
  extent grid;
  extent block;
  std::uint32_t shared_bytes = 0;
  const std::atomic<bool>* abort = nullptr;
  std::optional<extent> cluster;
};

/// The least that a driver does for the engine: one program, and memory with gaps in it.
class test_device final : public address_space {
 public:
  explicit test_device(std::string_view text)
      : program_{ptx::parse(text),
                 [this](std::uint64_t size, std::uint64_t) { return allocate(size); }} {}

  [[nodiscard]] const loaded_program& program() const { return program_; }

  template <class T>
  device_array<T> array(const std::vector<T>& values) {
    const region made = allocate(values.size() * sizeof(T));
    std::memcpy(made.host, values.data(), made.size);
    return {{reinterpret_cast<T*>(made.host), values.size()}, made.base};
  }

  template <class T>
  device_array<T> zeros(std::size_t count) {
    return array(std::vector<T>(count));
  }

  template <class... Args>
  std::optional<fault> attempt(std::string_view name, const test_shape& shape,
                               const Args&... args) {
    const loaded_kernel* kernel = program_.find_kernel(name);
    if (kernel == nullptr) throw std::invalid_argument{"no such kernel"};
    std::vector<std::byte> bytes(kernel->info.parameter_bytes);
    [[maybe_unused]] std::size_t index = 0;
    (pack(bytes, kernel->info.parameters.at(index++), args), ...);
    if (kernel->info.uses_heap && !heap_) {
      const region whole = allocate(4096);
      heap_.emplace(device_heap::piece{whole.base, whole.size});
    }
    launch config{shape.grid, shape.block, shape.shared_bytes, bytes, shape.abort, shape.cluster};
    config.heap = heap_ ? &*heap_ : nullptr;
    config.patience = {};  // No kernel here has a timeout.
    return emulator::run(*kernel, config, *this);
  }

  /// Fails the test on a fault.
  template <class... Args>
  void run(std::string_view name, const test_shape& shape, const Args&... args) {
    if (const auto failure = attempt(name, shape, args...))
      throw std::runtime_error{failure->message};
  }

  std::optional<region> find(std::uint64_t address) override {
    const std::uint64_t index = (address - first_address) / spacing;
    if (index >= storage_.size() || address % spacing >= storage_[index].size())
      return std::nullopt;
    return region_at(index);
  }

 private:
  static constexpr std::uint64_t first_address = 0x2000'0000'0000'0000;
  static constexpr std::uint64_t spacing = std::uint64_t{1} << 32;

  template <class T>
  static void pack(std::vector<std::byte>& bytes, parameter_info where, const T& value) {
    if constexpr (requires { value.address; }) {
      pack(bytes, where, value.address);
    } else {
      if (where.size != sizeof value) throw std::invalid_argument{"an argument has the wrong size"};
      std::memcpy(&bytes[where.offset], &value, sizeof value);
    }
  }

  region region_at(std::size_t index) {
    return {first_address + index * spacing, storage_[index].size(), storage_[index].data()};
  }

  region allocate(std::uint64_t size) {
    storage_.emplace_back(size, std::byte{0xEE});
    return region_at(storage_.size() - 1);
  }

  std::deque<std::vector<std::byte>> storage_;
  loaded_program program_;
  std::optional<device_heap> heap_;
};

}  // namespace gantry::emulator

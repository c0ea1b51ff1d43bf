#include "emulator/engine/decode/initialise.hpp"

#include <cstring>

namespace gantry::emulator {
namespace {

using ptx::operand_kind;

struct initialiser {
  const ptx::variable& declared;
  const region& storage;
  module_symbols& module;

  [[noreturn]] void fail(const std::string& cause) const {
    throw load_error{declared.where.line, "the initialiser of " + declared.name + " " + cause};
  }

  [[nodiscard]] u64 address_of(const std::string& name) const {
    const auto known = module.names.find(name);
    if (known == module.names.end() || known->second.kind == symbol_kind::external)
      fail("names the undefined symbol " + name);
    const symbol& named = known->second;
    if (named.kind == symbol_kind::global) return named.value;
    if (named.kind != symbol_kind::function) fail("names " + name + ", which has no fixed address");
    module.address_taken.push_back(static_cast<u32>(named.value));
    return function_window + named.value;
  }

  [[nodiscard]] u64 bits_of_real(double value, u64 otherwise) const {
    if (declared.type == ptx::scalar_type::f32) return to_cell(static_cast<float>(value));
    return declared.type == ptx::scalar_type::f64 ? to_cell(value) : otherwise;
  }

  [[nodiscard]] u64 bits_of(const ptx::operand& value) const {
    switch (value.kind) {
      case operand_kind::integer:
        return bits_of_real(static_cast<double>(static_cast<s64>(value.value)), value.value);
      case operand_kind::f64: return bits_of_real(from_cell<double>(value.value), value.value);
      case operand_kind::f32:
        if (declared.type != ptx::scalar_type::f64) return value.value;
        return to_cell(double{from_cell<float>(static_cast<u32>(value.value))});
      case operand_kind::symbol:
      case operand_kind::generic: return address_of(value.name) + value.value;
      case operand_kind::masked:
        if (value.value == 0) fail("has an empty mask");
        return (bits_of(value.elements.at(0)) & value.value) >> std::countr_zero(value.value);
      default: fail("has a value that is not a constant");
    }
  }

  /// `value` describes the `size` bytes at `offset`, which are the array's dimension `level`.
  void write(const ptx::operand& value, u64 offset, u64 size, std::size_t level) const {
    const u64 element = ptx::size_of(declared.type);
    if (value.kind != operand_kind::vector) {
      const std::array<u64, 2> bits{bits_of(value), 0};
      std::memcpy(storage.host + offset, bits.data(), element);
      return;
    }
    u64 step = element;
    if (!value.elements.empty() && value.elements[0].kind == operand_kind::vector) {
      if (level >= declared.dimensions.size()) fail("has too many braces");
      const u64 length = declared.dimensions[level];
      step = size / (length != 0 ? length : value.elements.size());
    }
    if (step < element || value.elements.size() > size / step) fail("has too many values");
    for (const ptx::operand& part : value.elements) {
      write(part, offset, step, level + 1);
      offset += step;
    }
  }
};

}  // namespace

void initialise(const ptx::variable& declared, const region& storage, module_symbols& module) {
  if (storage.size == 0) return;
  if (declared.space == ptx::state_space::constant)
    module.program->constant_memory.emplace(storage.base + storage.size, storage.base);
  std::memset(storage.host, 0, storage.size);
  if (declared.initialiser)
    initialiser{declared, storage, module}.write(*declared.initialiser, 0, storage.size, 0);
}

}  // namespace gantry::emulator

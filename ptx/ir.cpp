#include "ptx/ir.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace gantry::ptx {
namespace {

const function* as_kernel(const item& entry) {
  const auto* found = std::get_if<function>(&entry);
  return found != nullptr && found->is_kernel && found->body ? found : nullptr;
}

}  // namespace

std::string instruction::mnemonic() const {
  std::string text = opcode;
  for (const std::string& modifier : modifiers) text.append(".").append(modifier);
  return text;
}

bool has_modifier(const instruction& source, std::string_view modifier) {
  return std::ranges::find(source.modifiers, modifier) != source.modifiers.end();
}

std::uint64_t variable::size() const noexcept {
  std::uint64_t bytes = std::uint64_t{size_of(type)} * vector_width;
  for (std::uint64_t length : dimensions) {
    if (length == 0 && initialiser) length = initialiser->elements.size();
    if (__builtin_mul_overflow(bytes, length, &bytes)) {
      return std::numeric_limits<std::uint64_t>::max();
    }
  }
  return bytes;
}

std::uint32_t variable::alignment() const noexcept {
  return declared_alignment.value_or(size_of(type) * vector_width);
}

std::vector<std::uint64_t> function::directive_values(std::string_view wanted) const {
  std::vector<std::uint64_t> values;
  for (const directive& entry : directives) {
    if (entry.name != wanted) continue;
    values.clear();
    for (const std::string& text : entry.arguments) {
      values.push_back(std::strtoull(text.c_str(), nullptr, 0));
    }
  }
  return values;
}

std::vector<const function*> unit::kernels() const {
  std::vector<const function*> found;
  for (const item& entry : items) {
    if (const function* kernel = as_kernel(entry)) found.push_back(kernel);
  }
  return found;
}

const function* unit::find_kernel(std::string_view name) const noexcept {
  for (const item& entry : items) {
    const function* kernel = as_kernel(entry);
    if (kernel != nullptr && kernel->name == name) return kernel;
  }
  return nullptr;
}

}  // namespace gantry::ptx

#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <gantry/ptx/builder/space.hpp>

// The untyped half of the PTX builder. Each function adds to the body that the calling thread is
// defining, and throws invalid_argument if there is none.
namespace gantry::ptx::detail {

// clang-format off
enum class type : std::uint8_t {
  pred, s8, u8, s16, u16, s32, u32, s64, u64, f16, f16x2, bf16, bf16x2, f32, f64
};
// clang-format on

/// A register or a constant.
struct term {
  type of;
  /// A constant's bits, or a register's number.
  std::uint64_t bits = 0;
  /// The branch, loop or body in which a register is valid. Zero for a constant.
  std::uint64_t scope = 0;
};

struct address {
  space in;
  term base;
  std::int64_t offset = 0;
};

/// How a parameter, result or member is passed. A pointer's term is its address, and so is a
/// structure's, in local memory.
struct slot {
  enum class form : std::uint8_t { scalar, global_pointer, structure, nest };
  form is;
  type of;
  std::uint32_t size;
  std::uint32_t alignment;
  /// Differs between C++ types.
  const void* identity = nullptr;
};

/// A kernel or device function of one builder.
struct symbol {
  std::uint64_t builder;
  std::size_t index;
};

template <class F, class... Args>
constexpr void require_no_result() noexcept {
  static_assert(
      std::is_void_v<std::invoke_result_t<F, Args...>>,
      "this body's result would be dropped: to leave a device function, call ptx::return_");
}

/// The C++ function that writes a branch or a loop.
struct block : std::function<void()> {
  block() = default;
  template <std::invocable F>
    requires(!std::same_as<F, block>)
  block(F write) : function{std::move(write)} {
    require_no_result<F>();
  }
};

/// `opcode` has no type, and all that the types imply is added: "mul" may become mul.lo.u32.
term compute(std::string_view opcode, std::initializer_list<term> operands);
term compare(std::string_view relation, term a, term b);
term select(term condition, term a, term b);
term convert(type to, term from);
term reinterpret(type to, term from);
term pack(type to, term low, term high);
term unpack(type to, term pair, bool high);
term copy(term from);
void assign(term to, term from);

address allocate(space in, std::size_t count, std::size_t size, std::size_t alignment);
address dynamic_shared();
address advance(address from, term index, std::size_t element_size, bool backwards = false);
term flatten(address of);
void load(address from, type of, std::span<term> into, bool is_volatile = false);
void store(address to, std::span<const term> values, bool is_volatile = false);
term load(address from, const slot& what);
void store(address to, const slot& what, term value);
term atomic(std::string_view operation, address at, std::initializer_list<term> operands);
void copy_async(address to, address from, std::size_t bytes);
void load_matrices(address row, bool transposed, type of, std::span<term> into);
void multiply_matrices(std::span<const term> sums, std::span<const term> a,
                       std::span<const term> b);

/// An instruction with no result.
void perform(std::string_view mnemonic, std::initializer_list<term> operands = {});
term shuffle(std::string_view mode, term value, term lane, term mask);

void branch(term condition, const block& then, const block& otherwise);
/// Runs `body`, then `next`, until one of them leaves.
void loop(const block& body, const block& next);
/// For the innermost loop.
void leave_loop_unless(term condition);
term call(symbol callee, std::span<const term> arguments);
void give_back(const slot* what, term result);

}  // namespace gantry::ptx::detail

#pragma once

#include <array>
#include <string>
#include <vector>

#include "ptx/builder/unit_writer.hpp"

namespace gantry::ptx::detail {

/// As arithmetic names it: "u32". An 8-bit type is held, extended, in 16 bits.
std::string name_in_registers(type of);
/// As loads and stores name it. A predicate is a byte there, and a small float is bits.
std::string memory_name(type of);
/// "b32", or "pred".
std::string bits_name(type of);
std::string exact_name(type of);
/// The instruction that copies it: "mov.b32".
std::string move_of(type of);
unsigned bytes_of(type of) noexcept;
bool is_float(type of) noexcept;
bool is_real(type of) noexcept;
bool is_small_float(type of) noexcept;
bool is_signed(type of) noexcept;

inline operand named(std::string name) {
  return {.name = std::move(name)};
}
inline operand literal(std::uint64_t number) {
  return {.kind = operand_kind::integer, .value = number};
}
inline operand grouped(operand_kind kind, std::vector<operand> elements) {
  return {.kind = kind, .elements = std::move(elements)};
}

/// Memory that loads and stores can name: an address, or a parameter.
struct site {
  std::string space;
  operand base;

  [[nodiscard]] operand at(std::int64_t offset = 0) const;
};

/// Writes one body. While it lives, it is the one that its thread's calls add to.
class body_writer {
 public:
  body_writer(unit_writer& in, routine& defined);
  body_writer(const body_writer&) = delete;
  body_writer& operator=(const body_writer&) = delete;
  ~body_writer();

  static body_writer& current();
  /// Gives the routine its body.
  void finish();

  term fresh(type of);
  /// Throws for a register whose scope has ended.
  operand use(term value);
  /// The same, but never a constant.
  operand in_register(term value);
  operand in_registers(std::span<const term> values);
  site site_of(address where);

  void add(std::string_view mnemonic, std::vector<operand> operands = {});
  /// With a new register as its first operand.
  term add_giving(type result, std::string_view mnemonic, std::vector<operand> operands);
  void add_statement(statement other) { statements_.push_back(std::move(other)); }
  /// At the top of the body.
  void declare(variable array);
  void add_comment(std::string line);

  std::string new_name(std::string_view kind);
  void place(std::string name) { add_statement(label{std::move(name), defining.code.where}); }
  void jump(const std::string& to) { add("bra", {named(to)}); }
  void jump_unless(term condition, const std::string& to);

  /// Runs `write` in a scope of its own.
  void within_scope(const block& write);

  struct loop_labels {
    std::string next;
    std::string end;
  };

  unit_writer& owner;
  routine& defining;
  std::vector<loop_labels> loops;

 private:
  body_writer* outer_;
  std::vector<std::uint64_t> scopes_;
  std::array<std::uint32_t, 6> register_counts_{};
  std::vector<statement> declarations_;
  std::vector<statement> statements_;
  std::vector<std::pair<std::size_t, std::string>> comments_;
  unsigned names_ = 0;
};

// Between a term and where it is passed.
term read_slot(const site& from, const slot& what);
void write_slot(const site& to, const slot& what, term value);

/// Calls a function by its declaration. `write(i, site)` fills in argument i.
term call_declared(const function& callee, const slot* result,
                   const std::function<void(std::size_t, const site&)>& write);

}  // namespace gantry::ptx::detail

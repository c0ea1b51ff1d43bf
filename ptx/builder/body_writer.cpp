#include "ptx/builder/body_writer.hpp"

#include <algorithm>

#include "ptx/builder/coalesce.hpp"

namespace gantry::ptx::detail {
namespace {

thread_local body_writer* innermost_writer = nullptr;

struct register_kind {
  const char* prefix;
  scalar_type declared;
};

constexpr std::array<register_kind, 6> register_kinds{{{"%p", scalar_type::pred},
                                                       {"%rs", scalar_type::b16},
                                                       {"%r", scalar_type::b32},
                                                       {"%rd", scalar_type::b64},
                                                       {"%f", scalar_type::f32},
                                                       {"%fd", scalar_type::f64}}};

struct type_row {
  const char* name;
  unsigned bytes;
  std::size_t register_kind;
};

/// In the order of `type`.
constexpr std::array<type_row, 15> type_rows{{{"pred", 1, 0},
                                              {"s8", 1, 1},
                                              {"u8", 1, 1},
                                              {"s16", 2, 1},
                                              {"u16", 2, 1},
                                              {"s32", 4, 2},
                                              {"u32", 4, 2},
                                              {"s64", 8, 3},
                                              {"u64", 8, 3},
                                              {"f16", 2, 1},
                                              {"f16x2", 4, 2},
                                              {"bf16", 2, 1},
                                              {"bf16x2", 4, 2},
                                              {"f32", 4, 4},
                                              {"f64", 8, 5}}};

const type_row& row_of(type of) noexcept {
  return type_rows[static_cast<std::size_t>(of)];
}

}  // namespace

std::string exact_name(type of) {
  return row_of(of).name;
}

std::string name_in_registers(type of) {
  if (of == type::s8) return "s16";
  return of == type::u8 ? "u16" : exact_name(of);
}

std::string memory_name(type of) {
  if (of == type::pred) return "u8";
  return is_small_float(of) ? bits_name(of) : exact_name(of);
}

std::string bits_name(type of) {
  return of == type::pred ? "pred" : "b" + std::to_string(8 * std::max(bytes_of(of), 2U));
}

std::string move_of(type of) {
  return "mov." + (is_real(of) ? exact_name(of) : bits_name(of));
}

unsigned bytes_of(type of) noexcept {
  return row_of(of).bytes;
}

bool is_float(type of) noexcept {
  return of >= type::f16;
}

bool is_real(type of) noexcept {
  return of == type::f32 || of == type::f64;
}

bool is_small_float(type of) noexcept {
  return is_float(of) && !is_real(of);
}

bool is_signed(type of) noexcept {
  return row_of(of).name[0] == 's';
}

operand site::at(std::int64_t offset) const {
  operand inside = base;
  inside.value += static_cast<std::uint64_t>(offset);
  return grouped(operand_kind::address, {std::move(inside)});
}

body_writer::body_writer(unit_writer& in, routine& defined)
    : owner{in}, defining{defined}, outer_{innermost_writer}, scopes_{unique_number()} {
  if (defining.code.body || defining.being_defined) {
    refuse_misuse(defining.label() + " is defined twice");
  }
  defining.being_defined = true;
  innermost_writer = this;
}

body_writer::~body_writer() {
  defining.being_defined = false;
  innermost_writer = outer_;
}

body_writer& body_writer::current() {
  if (!innermost_writer) {
    refuse_misuse("device code can only be written inside a body that a ptx::builder is calling");
  }
  return *innermost_writer;
}

void body_writer::finish() {
  add("ret");
  const std::vector<std::size_t> removed = coalesce_moves(statements_);
  std::vector<statement> body;
  for (std::size_t i = 0; i < register_kinds.size(); ++i) {
    if (register_counts_[i] == 0) continue;
    body.emplace_back(variable{.name = register_kinds[i].prefix,
                               .type = register_kinds[i].declared,
                               .range = register_counts_[i]});
  }
  std::ranges::move(declarations_, std::back_inserter(body));
  for (auto& [index, line] : comments_) {
    index += body.size() - (std::ranges::lower_bound(removed, index) - removed.begin());
  }
  std::ranges::move(statements_, std::back_inserter(body));
  defining.code.body = std::move(body);
  defining.comments = std::move(comments_);
}

term body_writer::fresh(type of) {
  return {of, register_counts_[row_of(of).register_kind]++, scopes_.back()};
}

operand body_writer::use(term value) {
  if (value.scope == 0) {
    // Those have no literals.
    if (value.of == type::pred || is_small_float(value.of)) return in_register(value);
    if (!is_float(value.of)) return literal(value.bits);
    return {.kind = value.of == type::f32 ? operand_kind::f32 : operand_kind::f64,
            .value = value.bits};
  }
  if (!std::ranges::binary_search(scopes_, value.scope)) {
    refuse_misuse(defining.label() +
                  " uses a value from another body, or from a branch or loop that has ended. To "
                  "carry one out of those, assign it to a ptx::var made before them");
  }
  return named(register_kinds[row_of(value.of).register_kind].prefix + std::to_string(value.bits));
}

operand body_writer::in_register(term value) {
  if (value.scope != 0) return use(value);
  return use(add_giving(value.of, move_of(value.of),
                        {is_real(value.of) ? use(value) : literal(value.bits)}));
}

operand body_writer::in_registers(std::span<const term> values) {
  std::vector<operand> elements;
  for (const term& each : values) elements.push_back(in_register(each));
  return grouped(operand_kind::vector, std::move(elements));
}

site body_writer::site_of(address where) {
  constexpr std::array spaces{"global", "shared", "local"};
  // An instruction's own offset has 32 bits.
  if (where.offset < -(1 << 30) || where.offset > (1 << 30)) where = {where.in, flatten(where)};
  operand base = in_register(where.base);
  base.value = static_cast<std::uint64_t>(where.offset);
  return {spaces[static_cast<std::size_t>(where.in)], std::move(base)};
}

void body_writer::add(std::string_view mnemonic, std::vector<operand> operands) {
  instruction step{.operands = std::move(operands), .where = defining.code.where};
  for (std::size_t start = 0; start <= mnemonic.size();) {
    const std::size_t end = std::min(mnemonic.find('.', start), mnemonic.size());
    (start == 0 ? step.opcode : step.modifiers.emplace_back()) =
        mnemonic.substr(start, end - start);
    start = end + 1;
  }
  statements_.emplace_back(std::move(step));
}

term body_writer::add_giving(type result, std::string_view mnemonic,
                             std::vector<operand> operands) {
  const term made = fresh(result);
  operands.insert(operands.begin(), use(made));
  add(mnemonic, std::move(operands));
  return made;
}

void body_writer::declare(variable array) {
  array.where = defining.code.where;
  declarations_.emplace_back(std::move(array));
}

void body_writer::add_comment(std::string line) {
  comments_.emplace_back(statements_.size(), std::move(line));
}

std::string body_writer::new_name(std::string_view kind) {
  return "$" + std::string{kind} + "$" + std::to_string(names_++);
}

void body_writer::jump_unless(term condition, const std::string& to) {
  std::string guard = in_register(condition).name;
  jump(to);
  auto& step = std::get<instruction>(statements_.back());
  step.guard = std::move(guard);
  step.guard_negated = true;
}

void body_writer::within_scope(const block& write) {
  if (!write) return;
  const std::size_t written = statements_.size();
  const std::size_t open_loops = loops.size();
  scopes_.push_back(unique_number());
  try {
    write();
  } catch (...) {
    // In case the body goes on.
    scopes_.pop_back();
    loops.resize(open_loops);
    statements_.resize(written);
    std::erase_if(comments_, [&](const auto& each) { return each.first > written; });
    throw;
  }
  scopes_.pop_back();
}

}  // namespace gantry::ptx::detail

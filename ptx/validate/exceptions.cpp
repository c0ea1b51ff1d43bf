#include "ptx/validate/exceptions.hpp"

#include <algorithm>
#include <array>

#include "ptx/validate/words.hpp"

namespace gantry::ptx {
namespace {

/// Modifiers that do not go together, each by its name up to any `::`.
constexpr auto conflicts = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"volatile", "ca cg cs lu cv wb wt nc L1 const param"},
    {"nc", "weak lu cv"},
    {"mmio", "shared L1 L2"},
    {"L1", "shared local const param"},
    {"L2", "shared local const param"},
});

void check_conflicts(const instruction& source, findings& out) {
  const auto stem = [](std::string_view modifier) { return take_until(modifier, ':'); };
  for (const std::string& first : source.modifiers) {
    const auto* row =
        std::ranges::find(conflicts, stem(first), &decltype(conflicts)::value_type::first);
    if (row == conflicts.end()) continue;
    for (std::string_view rest = row->second; !rest.empty();) {
      const auto second = std::ranges::find(source.modifiers, take_until(rest, ' '), stem);
      if (second == source.modifiers.end()) continue;
      return out.error(source.where,
                       {source.opcode, " cannot have both .", first, " and .", *second});
    }
  }
}

void check_access(const instruction& source, findings& out) {
  if (has_modifier(source, "async") || has_modifier(source, "bulk")) return;
  check_conflicts(source, out);
  const std::size_t usual = source.opcode == "atom" ? 3 : 2;
  if (!has_modifier(source, "cas") &&
      has_modifier(source, "L2::cache_hint") != (source.operands.size() > usual)) {
    out.error(source.where, {source.mnemonic(), " has ", std::to_string(source.operands.size()),
                             " operands, but a cache policy and .L2::cache_hint go together"});
  }
  if (has_modifier(source, "b128") && has_modifier(source, "sys")) {
    out.require(source.where, source.opcode + ".sys.b128", need{"/8.4"});
  }
  if (has_modifier(source, "nc") && !has_modifier(source, "global")) {
    out.error(source.where, {"ld.nc needs .global"});
  }
}

void check_barrier(const instruction& source, findings& out) {
  const auto& operands = source.operands;
  if (operands.empty() || has_modifier(source, "warp")) return;
  const bool reduces = has_modifier(source, "red");
  const operand& number = operands[reduces ? 1 : 0];
  if (number.kind == operand_kind::integer && number.value > 15) {
    out.error(source.where, {"barriers are numbered from 0 to 15"});
  }
  if (operands.size() != (reduces ? 4 : 2)) return;
  const operand& threads = operands[reduces ? 2 : 1];
  if (threads.kind == operand_kind::integer && threads.value % 32 != 0) {
    out.error(source.where, {"a barrier's number of threads must be a multiple of 32"});
  }
}

void check_cvta(const instruction& source, const symbol_table& symbols, findings& out) {
  const auto* declared = symbols.find(source.operands[1].name).as<variable>();
  if (declared == nullptr || declared->space == state_space::reg) return;
  // A device function's parameter is copied to local memory when its address is taken.
  if (declared->space == state_space::param) return;
  const std::string_view space = name_of(declared->space);
  const auto names_it = [&](const std::string& modifier) { return modifier.starts_with(space); };
  if (std::ranges::any_of(source.modifiers, names_it)) return;
  out.error(source.where,
            {source.mnemonic(), " cannot take ", declared->name, ", which is in .", space});
}

}  // namespace

void check_exceptions(const instruction& source, const symbol_table& symbols, findings& out) {
  const std::string_view opcode = source.opcode;
  if (opcode == "ld" || opcode == "st" || opcode == "atom" || opcode == "red") {
    check_access(source, out);
  } else if (opcode == "bar" || opcode == "barrier") {
    check_barrier(source, out);
  } else if (opcode == "cvta") {
    check_cvta(source, symbols, out);
  } else if (opcode == "setp" || opcode == "set") {
    const bool combines =
        has_modifier(source, "and") || has_modifier(source, "or") || has_modifier(source, "xor");
    if (combines != (source.operands.size() == 4)) {
      out.error(source.where, {source.mnemonic(), " takes ", combines ? "4" : "3", " operands"});
    }
  } else if (opcode == "shfl" || opcode == "vote") {
    if (!has_modifier(source, "sync") && out.meets(need{"70/6.4"})) {
      out.error(source.where, {opcode, " needs .sync from sm_70 and PTX ISA 6.4 on"});
    }
  } else if (opcode == "tex" || opcode == "tld4") {
    if (source.operands[0].kind == operand_kind::pair) {
      out.require(source.where, source.opcode + " with a predicate", need{"60/7.1"});
    }
  }
}

}  // namespace gantry::ptx

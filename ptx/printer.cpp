#include "ptx/printer.hpp"

#include <array>
#include <concepts>
#include <utility>

namespace gantry::ptx {
namespace {

class printer {
 public:
  template <class... Parts>
  void write(const Parts&... parts) {
    (put(parts), ...);
  }

  std::string text() && { return std::move(text_); }

 private:
  void put(std::string_view text) { text_ += text; }
  void put(std::integral auto number) { text_ += std::to_string(number); }
  void put(scalar_type type) { write(".", name_of(type)); }
  void put(state_space space) { write(".", name_of(space)); }

  void put(linkage link) {
    constexpr std::array words{"", ".visible ", ".extern ", ".weak ", ".common "};
    put(words[static_cast<std::size_t>(link)]);
  }

  template <class Range>
  void join(std::string_view open, const Range& range, std::string_view close,
            std::string_view separator = ", ") {
    put(open);
    std::string_view before;
    for (const auto& element : range) write(std::exchange(before, separator), element);
    put(close);
  }

  void put_hex(std::string_view prefix, std::uint64_t bits, int digits) {
    put(prefix);
    while (digits-- > 0) text_ += "0123456789ABCDEF"[(bits >> (4 * digits)) % 16];
  }

  void put_offset(const operand& source) {
    if (source.has_offset || source.value != 0) write("+", static_cast<std::int64_t>(source.value));
  }

  void put(const operand& source) {
    switch (source.kind) {
      case operand_kind::symbol:
        write(source.negated ? "!" : "", source.name);
        return put_offset(source);
      case operand_kind::generic: write("generic(", source.name, ")"); return put_offset(source);
      case operand_kind::integer: return put(static_cast<std::int64_t>(source.value));
      case operand_kind::f32: return put_hex("0f", source.value, 8);
      case operand_kind::f64: return put_hex("0d", source.value, 16);
      case operand_kind::address: join("[", source.elements, "]"); return put(source.name);
      case operand_kind::vector: return join("{", source.elements, "}");
      case operand_kind::list:
        put(source.name);
        return source.name.empty() ? join("(", source.elements, ")")
                                   : join("[", source.elements, "]");
      case operand_kind::pair: return join("", source.elements, "", "|");
      case operand_kind::masked:
        put_hex("0x", source.value, 16);
        return join("(", source.elements, ")");
    }
  }

  void put(const instruction& source) {
    if (!source.guard.empty()) write(source.guard_negated ? "@!" : "@", source.guard, " ");
    put(source.mnemonic());
    if (!source.operands.empty()) join(" ", source.operands, "");
  }

  void put(const variable& source) {
    write(source.linkage, source.space);
    if (!source.attribute.empty()) write(" .attribute(", source.attribute, ")");
    if (source.declared_alignment) write(" .align ", *source.declared_alignment);
    if (source.vector_width > 1) write(" .v", source.vector_width);
    write(" ", source.type);
    if (const auto& target = source.points_to) {
      put(" .ptr");
      if (target->space) write(" ", *target->space);
      if (target->alignment) write(" .align ", *target->alignment);
    }
    write(" ", source.name);
    if (source.range) write("<", *source.range, ">");
    for (const std::uint64_t length : source.dimensions) {
      write("[", length == 0 ? std::string{} : std::to_string(length), "]");
    }
    if (source.initialiser) write(" = ", *source.initialiser);
  }

  void put(const directive& source) {
    if (source.name == comment_directive) return write("// ", source.arguments.front());
    write(".", source.name);
    if (!source.arguments.empty()) join(" ", source.arguments, "");
    if (source.name == "pragma" || source.name == "alias") put(";");
  }

  void put(const label& source) { write(source.name, ":"); }
  void put(scope_begin /*unused*/) { put("{"); }
  void put(scope_end /*unused*/) { put("}"); }

  void put(const prototype& source) {
    write(source.name, ": .callprototype ");
    if (!source.results.empty()) join("(", source.results, ") ");
    join("_ (", source.parameters, ")");
    for (const directive& entry : source.directives) write(" ", entry);
    put(";");
  }

  void put(const target_list& source) {
    put(source.name);
    join(source.for_calls ? ": .calltargets " : ": .branchtargets ", source.targets, ";");
  }

  template <class... Kinds>
  void put_line(std::string_view indent, const std::variant<Kinds...>& line) {
    std::visit(
        [&]<class Kind>(const Kind& content) {
          constexpr bool terminated =
              std::same_as<Kind, instruction> || std::same_as<Kind, variable>;
          write(std::same_as<Kind, label> ? "" : indent, content, terminated ? ";\n" : "\n");
        },
        line);
  }

  void put(const function& source) {
    write("\n", source.linkage, source.is_kernel ? ".entry " : ".func ");
    if (!source.attribute.empty()) write(".attribute(", source.attribute, ") ");
    if (!source.results.empty()) join("(", source.results, ") ");
    put(source.name);
    join(source.parameters.empty() ? "(" : "(\n\t", source.parameters, ")", ",\n\t");
    for (const directive& entry : source.directives) write("\n", entry);
    if (!source.body) return put(";");
    put("\n{\n");
    for (const statement& line : *source.body) put_line("\t", line);
    put("}");
  }

  void put(const section& source) {
    write("\n.section .", source.name, "\n{\n");
    for (const auto& line : source.lines) put_line("\t", line);
    put("}");
  }

  void put(const unit& source) {
    write(".version ", source.version.major, ".", source.version.minor, "\n.target ",
          source.target);
    for (const std::string& option : source.target_options) write(", ", option);
    write("\n.address_size ", source.address_size, "\n");
    for (const item& entry : source.items) put_line("", entry);
  }

  std::string text_;
};

template <class Source>
std::string to_text(const Source& source) {
  printer out;
  out.write(source);
  return std::move(out).text();
}

}  // namespace

std::string print(const unit& source) {
  return to_text(source);
}

std::string print(const instruction& source) {
  return to_text(source);
}

}  // namespace gantry::ptx

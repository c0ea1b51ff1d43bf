// The video instructions, which work on the bytes and halves of a register.

#include <algorithm>

#include "emulator/engine/instructions/integer_types.hpp"
#include "emulator/engine/instructions/lowering.hpp"

namespace gantry::emulator {
namespace {

// clang-format off
enum class video_op : u8 {
  add, sub, absdiff, min, max, avrg, shl, shr, mad, eq, ne, lt, le, gt, ge, none,
};
constexpr std::array<std::string_view, 15> video_names{
  "add", "sub", "absdiff", "min", "max", "avrg", "shl", "shr", "mad",
  "eq", "ne", "lt", "le", "gt", "ge",
};
// clang-format on

/// An instruction's modifiers, packed to fit one source. A scalar instruction names one part of
/// each operand. A SIMD one has a selector of four bits for each element, and a mask for `d`.
struct video_form {
  u16 a = 0;
  u16 b = 0;
  u8 d = 0;
  video_op first : 4 = video_op::none;
  video_op second : 4 = video_op::none;
  u8 elements : 3 = 1;
  u8 signed_a : 1 = 0;
  u8 signed_b : 1 = 0;
  u8 signed_d : 1 = 0;
  u8 saturate : 1 = 0;
  u8 wrap : 1 = 0;
  u8 plus_one : 1 = 0;
  u8 scale : 7 = 0;
};

/// The part of a register that a scalar instruction names: its bytes, plus eight times its index.
constexpr u32 whole_register = 4;

s64 video_field(u64 from, u32 bits, u32 index, bool is_signed) {
  const u64 top = from >> index * bits << (64 - bits);
  return is_signed ? static_cast<s64>(top) >> (64 - bits) : static_cast<s64>(top >> (64 - bits));
}

s128 video_clamp(s128 value, u32 bits, bool is_signed) {
  const s128 least = is_signed ? -(s128{1} << (bits - 1)) : 0;
  return std::clamp(value, least, least + (s128{1} << bits) - 1);
}

u32 video_merge(u32 into, s128 value, u32 bits, u32 index) {
  const u32 kept = ~u32{0} >> (32 - bits) << index * bits;
  return (into & ~kept) | (static_cast<u32>(value) << index * bits & kept);
}

s128 video_apply(video_op op, s128 a, s128 b) {
  switch (op) {
    case video_op::add: return a + b;
    case video_op::sub: return a - b;
    case video_op::absdiff: return std::max(a, b) - std::min(a, b);
    case video_op::min: return std::min(a, b);
    case video_op::max: return std::max(a, b);
    case video_op::avrg: return (a + b + (a + b >= 0 ? 1 : 0)) >> 1;
    case video_op::shl: return a << std::min<s128>(b, 32);
    case video_op::shr: return a >> std::min<s128>(b, 32);
    case video_op::mad: return a * b;
    case video_op::eq: return a == b;
    case video_op::ne: return a != b;
    case video_op::lt: return a < b;
    case video_op::le: return a <= b;
    case video_op::gt: return a > b;
    case video_op::ge: return a >= b;
    default: return a;
  }
}

u32 scalar_video(u32 a, u32 b, u32 c, video_form form) {
  const s64 x = video_field(a, form.a % 8 * 8, form.a / 8, form.signed_a != 0);
  const s64 y = video_field(b, form.b % 8 * 8, form.b / 8, form.signed_b != 0);
  const s64 z = video_field(c, 32, 0, form.signed_d != 0);
  s128 value = video_apply(form.first, x, form.wrap != 0 ? y % 32 : y);
  if (form.first == video_op::mad) value = (value + z + form.plus_one) >> form.scale;
  if (form.saturate != 0) value = video_clamp(value, form.d % 8 * 8, form.signed_d != 0);
  return video_merge(c, video_apply(form.second, value, z), form.d % 8 * 8, form.d / 8);
}

u32 simd_video(u32 a, u32 b, u32 c, video_form form) {
  const u32 bits = 32U / form.elements;
  const u64 both = u64{b} << 32 | a;
  for (u32 i = 0; i < form.elements; ++i) {
    if ((form.d >> i & 1) == 0) continue;
    s128 value =
        video_apply(form.first, video_field(both, bits, form.a >> 4 * i & 7, form.signed_a != 0),
                    video_field(both, bits, form.b >> 4 * i & 7, form.signed_b != 0));
    if (form.saturate != 0) value = video_clamp(value, bits, form.signed_d != 0);
    c = form.second == video_op::add ? c + static_cast<u32>(value) : video_merge(c, value, bits, i);
  }
  return c;
}

enum class video_operand : u8 { d, a, b };

/// Splits `%r1.b0` into the register, and the selector as `video_form` holds it.
std::pair<const ptx::operand&, u16> split_selector(builder& out, const ptx::operand& operand,
                                                   video_operand which, u32 elements) {
  const std::size_t dot = operand.name.find('.');
  if (dot == std::string::npos) {
    constexpr std::array<std::array<u16, 3>, 3> defaults{
        {{whole_register, whole_register, whole_register}, {3, 0x10, 0x32}, {15, 0x3210, 0x7654}}};
    return {operand, defaults[elements / 2][static_cast<u8>(which)]};
  }
  const std::string_view text = std::string_view{operand.name}.substr(dot + 1);
  const u32 bytes = text.starts_with('h') ? 2 : 1;
  const bool mask = elements > 1 && which == video_operand::d;
  bool valid = text.size() > 1 && (bytes == 2 || text[0] == 'b') &&
               (elements == 1 || elements * bytes == 4) && (mask || text.size() == elements + 1);
  u32 selector = 0;
  for (std::size_t i = 1; valid && i < text.size(); ++i) {
    const auto digit = static_cast<u32>(text[i] - '0');
    valid = digit < (elements == 1 || mask ? 4 : 8) / bytes;
    if (valid) selector = mask ? selector | 1U << digit : selector << 4 | digit;
  }
  if (!valid) out.fail(operand.name + " has a selector that this instruction cannot take");
  return {out.spell(operand.name.substr(0, dot)),
          static_cast<u16>(elements == 1 ? selector * 8 + bytes : selector)};
}

video_op video_op_named(std::string_view name) {
  return static_cast<video_op>(std::ranges::find(video_names, name) - video_names.begin());
}

bool take_video_sign(instruction_reader& in) {
  const std::string_view type = in.take_last();
  if (type != "s32" && type != "u32") in.unsupported();
  return type == "s32";
}

void lower_video(builder& out, instruction_reader& in) {
  std::string_view name = std::string_view{in.opcode()}.substr(1);
  video_form form;
  if (name.ends_with('2') || name.ends_with('4')) {
    form.elements = name.ends_with('2') ? 2 : 4;
    name.remove_suffix(1);
  }
  const bool compares = name == "set";
  form.first = video_op_named(compares ? in.take_any({"eq", "ne", "lt", "le", "gt", "ge"}) : name);
  if (form.first == video_op::none) in.unsupported();
  form.second = video_op_named(form.elements == 1 ? in.take_any({"add", "min", "max"})
                                                  : in.take_any({"add"}));
  form.signed_b = take_video_sign(in);
  form.signed_a = take_video_sign(in);
  form.signed_d = !compares && take_video_sign(in);
  form.saturate = in.take("sat");
  if (name.starts_with("sh")) {
    if (form.signed_b != 0) in.unsupported();
    form.wrap = in.take_any({"wrap", "clamp"}) == "wrap";
  }
  if (form.first == video_op::mad) {
    form.signed_d = form.signed_a != 0 || form.signed_b != 0;
    form.plus_one = in.take("po");
    if (in.take("shr7")) form.scale = 7;
    if (in.take("shr15")) form.scale = 15;
  }
  const auto operands = in.operands(3, 4);
  const auto d = split_selector(out, operands[0], video_operand::d, form.elements);
  const auto a = split_selector(out, operands[1], video_operand::a, form.elements);
  const auto b = split_selector(out, operands[2], video_operand::b, form.elements);
  form.d = static_cast<u8>(d.second);
  form.a = a.second;
  form.b = b.second;
  out.apply(out.destination(d.first, width::narrow), "#video",
            {out.source(a.first, width::narrow), out.source(b.first, width::narrow),
             operands.size() == 4 ? out.source(operands[3], width::narrow) : slot::zero,
             out.constant(std::bit_cast<u64>(form), width::wide)});
}

}  // namespace

void add_video_instructions(instruction_table& t) {
  for (const char* opcode :
       {"vadd",  "vsub",  "vabsdiff",  "vmin",      "vmax",  "vset",  "vshl",  "vshr",
        "vmad",  "vadd2", "vsub2",     "vabsdiff2", "vmin2", "vmax2", "vset2", "vavrg2",
        "vadd4", "vsub4", "vabsdiff4", "vmin4",     "vmax4", "vset4", "vavrg4"}) {
    t.add(opcode, lower_video);
  }
  t.add("#video", "", scalar([](u32 a, u32 b, u32 c, u64 bits) {
          const auto form = std::bit_cast<video_form>(bits);
          return form.elements == 1 ? scalar_video(a, b, c, form) : simd_video(a, b, c, form);
        }));
}

}  // namespace gantry::emulator

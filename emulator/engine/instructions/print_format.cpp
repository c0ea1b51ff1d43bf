#include "emulator/engine/instructions/print_format.hpp"

#include <algorithm>
#include <cstdio>
#include "emulator/hex.hpp"

namespace gantry::emulator {
namespace {

/// The parts of `%[flags][width][.precision][size]type`.
struct print_conversion {
  std::string_view flags;
  std::string_view width;
  std::string_view precision;
  std::string_view size;
  bool has_precision = false;
  char type = '\0';

  /// Takes them from the start of `rest`, which follows the percent sign.
  explicit print_conversion(std::string_view& rest) {
    const auto take = [&](std::string_view among, std::size_t most = std::string_view::npos) {
      const std::string_view taken = rest.substr(0, std::min(rest.find_first_not_of(among), most));
      rest.remove_prefix(taken.size());
      return taken;
    };
    const auto take_number = [&] {
      return rest.starts_with('*') ? take("*", 1) : take("0123456789");
    };
    flags = take("#0- +");
    width = take_number();
    has_precision = !take(".", 1).empty();
    if (has_precision) precision = take_number();
    size = take("hlzjt", 2);
    const std::string_view last = take("cdiouxXpeEfFgGaAs%", 1);
    if (!last.empty()) type = last[0];
  }
};

int field_length(std::string_view digits, const print_arguments& arguments) {
  constexpr auto most = static_cast<int>(longest_print);
  if (digits == "*") return std::clamp(static_cast<int>(arguments.next(4)), -most, most);
  int length = 0;
  for (const char digit : digits) length = std::min(length * 10 + (digit - '0'), most);
  return length;
}

/// The host's printf sees only a format that is made here, with arguments to match.
std::string format_conversion(const print_conversion& what, const print_arguments& arguments) {
  const int width = field_length(what.width, arguments);
  const int precision = what.has_precision ? field_length(what.precision, arguments) : -1;
  const auto print = [&](std::string_view allowed_flags, const std::string& ending, auto value) {
    std::string format = "%";
    for (const char flag : allowed_flags) {
      if (what.flags.find(flag) != std::string_view::npos) format += flag;
    }
    format.append("*.*").append(ending);
    std::string text(
        std::max(std::snprintf(nullptr, 0, format.c_str(), width, precision, value), 0), '\0');
    static_cast<void>(
        std::snprintf(text.data(), text.size() + 1, format.c_str(), width, precision, value));
    return text;
  };
  const auto pad = [&](std::string text) {
    const std::size_t length = std::max<std::size_t>(std::abs(width), text.size());
    const bool left = width < 0 || what.flags.find('-') != std::string_view::npos;
    return text.insert(left ? text.size() : 0, length - text.size(), ' ');
  };
  const u32 bytes = what.size.empty() || what.size[0] == 'h' ? 4 : 8;
  const auto unused_bits = 64 - (8 * bytes >> (bytes == 4 ? what.size.size() : 0));
  switch (what.type) {
    case 'c': return pad(std::string(1, static_cast<char>(arguments.next(4))));
    case 's': {
      const u64 address = arguments.next(8);
      return pad(address == 0 ? "(null)"
                              : arguments.text(address, precision < 0 ? longest_print : precision));
    }
    case 'p': {
      const u64 address = arguments.next(8);
      return pad(address == 0 ? "(nil)" : to_hex(address));
    }
    case 'd':
    case 'i':
      return print("0- +", "lld",
                   static_cast<long long>(arguments.next(bytes) << unused_bits) >> unused_bits);
    case 'o':
    case 'u':
    case 'x':
    case 'X':
      return print(
          what.type == 'u' ? "0-" : "#0-", std::string{"ll"} + what.type,
          static_cast<unsigned long long>(arguments.next(bytes) << unused_bits >> unused_bits));
    default: return print("#0- +", {what.type}, from_cell<double>(arguments.next(8)));
  }
}

}  // namespace

std::string format_print(std::string_view format, const print_arguments& arguments) {
  std::string result;
  while (!format.empty() && result.size() < longest_print) {
    const std::string_view start = format;
    format.remove_prefix(1);
    if (start[0] != '%') {
      result += start[0];
    } else if (const print_conversion what{format}; what.type == '\0') {
      result += start.substr(0, start.size() - format.size());
    } else {
      result += what.type == '%' ? "%" : format_conversion(what, arguments);
    }
  }
  result.resize(std::min(result.size(), longest_print));
  return result;
}

}  // namespace gantry::emulator

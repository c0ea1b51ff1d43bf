#include "tests/ptx/copy_rig.hpp"

#include <numeric>
#include <random>
#include <sstream>

#include "tests/emulator/engine/test_device.hpp"

namespace gantry::ptx::copy_rig {
namespace {

constexpr unsigned rig_threads = 4;

std::string with_alternate_copies_early(const std::string& text, bool first) {
  std::istringstream lines{text};
  std::string out;
  for (std::string line; std::getline(lines, line);) {
    if (line == "\tmov.pred %early, 0;" && first) line = "mov.pred %early, 1;";
    const std::size_t copy = line.find("cp.async.c");
    const std::size_t to = line.find('[');
    if (copy == std::string::npos || to == std::string::npos) {
      out += line + "\n";
      continue;
    }
    const std::size_t from = line.rfind('[');
    const std::size_t size = line.rfind(", ");
    const int bytes = std::stoi(line.substr(size + 2));
    const std::string type = bytes == 4 ? "b32 " : (bytes == 8 ? "v2.b32 " : "v4.b32 ");
    const std::string value = bytes == 4 ? "%e0" : (bytes == 8 ? "{%e0,%e1}" : "{%e0,%e1,%e2,%e3}");
    out.append("{ .reg .b32 %e<4>;").append(line, 0, copy).append("bra go; bra gone;");
    out.append("go: not.pred %early, %early; @!%early ").append(line, copy);
    out.append("@%early ld.global.").append(type).append(value).append(",");
    out.append(line, from, size - from).append("; @%early st.shared.").append(type);
    out.append(line, to, from - to).append(value).append("; gone: }\n");
  }
  return out;
}

class body_maker {
 public:
  explicit body_maker(unsigned seed) : random_{seed} {}

  std::string make() && {
    for (int i = 0; i < 8; ++i) out_ << "mov.b32 %v" << i << ", " << 1000 + i << ";\n";
    out_ << "mov.b32 %s0, %a; mov.b32 %s1, %b; mov.b32 %s2, %c; mov.b32 %s3, %a;\n"
         << "mov.b64 %x0, %g; mov.b64 %x1, %g; mov.pred %t0, %p; mov.pred %t1, %q;\n";
    for (unsigned i = 2 + below(7); i > 0; --i) statement(0);
    return out_.str();
  }

 private:
  unsigned below(unsigned bound) { return static_cast<unsigned>(random_() % bound); }

  const char* one_of(std::initializer_list<const char*> options) {
    return options.begin()[below(static_cast<unsigned>(options.size()))];
  }

  const char* any_guard() { return one_of({"", "", "", "", "@%t0 ", "@!%t0 ", "@%t1 "}); }
  const char* shared_base() { return one_of({"%a", "%b", "%c", "%d"}); }

  std::string address(const char* base, unsigned words) {
    return "[" + std::string{base} + "+" + std::to_string(below(8 / words) * words * 4) + "]";
  }

  std::string in_shared(unsigned words) {
    return address(below(2) == 0 ? shared_base() : one_of({"%s0", "%s1", "%s2", "%s3"}), words);
  }

  std::string in_global(unsigned words) { return address(one_of({"%g", "%x0", "%x1"}), words); }

  void copy(unsigned depth, const char* moving = nullptr) {
    const unsigned words = 1U << below(3);
    const unsigned first = below(8 / words) * words;
    std::string value = "%v" + std::to_string(first);
    for (unsigned i = 1; i < words; ++i) value += ", %v" + std::to_string(first + i);
    if (words > 1) value = "{" + value + "}";
    const std::string type = words == 1 ? ".b32 " : ".v" + std::to_string(words) + ".b32 ";
    const char* guard = any_guard();
    const bool branches = moving == nullptr && below(4) == 0;
    const unsigned label = labels_++;
    if (branches) out_ << "@" << one_of({"%t0", "!%t1"}) << " bra L" << label << ";\n";
    out_ << guard << "ld.global" << type << value << ", " << in_global(words) << ";\n";
    if (branches) out_ << "L" << label << ":\n";
    while (moving == nullptr && below(3) == 0) statement(depth + 1);
    if (below(4) == 0) guard = any_guard();
    out_ << guard << "st.shared" << type << (moving ? address(moving, words) : in_shared(words))
         << ", " << value << ";\n";
  }

  void repeat(unsigned depth, bool staging) {
    const unsigned label = labels_++;
    if (staging) out_ << "add.s32 %s3, " << shared_base() << ", 240;\n";
    out_ << "mov.b32 %i" << depth << ", " << 2 + below(3) << ";\nL" << label << ":\n";
    for (unsigned i = 1 + below(2); i > 0; --i) staging ? copy(depth, "%s3") : statement(depth + 1);
    if (staging) {
      if (below(3) == 0) {
        out_ << "ld.shared.b32 %v8, " << address("%s3", 1) << "; mad.lo.u32 %sum, %sum, 31, %v8;\n";
      }
      out_ << "mul.lo.u32 %v9, %i" << depth << ", 32; cvt.u64.u32 %x1, %v9; add.s64 %x1, %x1, %g;\n"
           << "mov.u32 %v9, %ntid.x;"
           << one_of({"mad.lo.s32 %s3, %v9, 4, %s3;", "mad.lo.s32 %s3, %v9, -8, %s3;", "",
                      "add.s32 %s3, %s3, 16;", "sub.s32 %s3, %s3, 16;", "add.s32 %s3, %s3, 32;"});
    }
    out_ << "sub.u32 %i" << depth << ", %i" << depth << ", 1; setp.ne.u32 %t2, %i" << depth
         << ", 0; @%t2 bra L" << label << ";\n";
  }

  void simple_statement() {
    const char* guard = any_guard();
    const unsigned choice = below(10);
    if (choice == 0) {
      out_ << guard << "add.s32 %s" << below(3) << ", " << shared_base() << ", " << 16 * below(2);
    } else if (choice == 1) {
      out_ << guard << "add.s64 %x" << below(2) << ", %g, " << 16 * below(8);
    } else if (choice == 2) {
      out_ << guard << "not.pred %t" << below(2) << ", %t" << below(2);
    } else if (choice == 3) {
      out_ << guard << "mov.b32 %v" << below(8) << ", " << below(1000);
    } else if (choice == 4) {
      out_ << guard << "mad.lo.u32 %sum, %sum, 31, %v" << below(8);
    } else if (choice == 5) {
      out_ << guard << one_of({"st.global.b32 ", "red.global.add.u32 "}) << in_global(1)
           << ", %sum";
    } else if (choice == 6) {
      out_ << guard << "st.shared.b32 " << in_shared(1) << ", %sum";
    } else if (choice == 7) {
      out_ << "cvt.u64.u32 %x2, " << shared_base() << "; cvta.shared.u64 %x2, %x2; ld.b32 %v8, "
           << address("%x2", 1) << "; mad.lo.u32 %sum, %sum, 31, %v8";
    } else {
      out_ << "ld.shared.b32 %v8, " << in_shared(1) << "; mad.lo.u32 %sum, %sum, 31, %v8";
    }
    out_ << ";\n";
  }

  void statement(unsigned depth) {
    const unsigned choice = depth < 3 ? below(16) : 15;
    if (choice < 6) {
      copy(depth);
    } else if (choice < 9) {
      repeat(depth, choice != 6);
    } else if (choice == 9) {
      const unsigned label = labels_++;
      out_ << "@" << one_of({"%t0", "!%t1"}) << " bra L" << label << ";\n";
      statement(depth + 1);
      out_ << "L" << label << ":\n";
    } else if (choice == 10 && depth == 0) {
      out_ << "bar.sync 0; ld.shared.b32 %v8, " << address("%n", 1)
           << "; mad.lo.u32 %sum, %sum, 31, %v8; bar.sync 0;\n";
    } else {
      simple_statement();
    }
  }

  std::mt19937 random_;
  std::ostringstream out_;
  unsigned labels_ = 0;
};

}  // namespace

std::string kernel(const std::string& name, const std::string& body) {
  return ".entry " + name + R"((.param .u64 data) {
    .reg .b32 %a, %b, %c, %d, %n, %sum, %at, %own, %k, %v<64>, %s<4>, %i<4>;
    .reg .b64 %g, %out, %w<8>, %x<4>; .reg .b16 %h<4>; .reg .pred %p, %q, %early, %more, %t<4>;
    mov.pred %early, 0; mov.u32 %sum, %tid.x; mov.u32 %own, %tid.x; shl.b32 %own, %own, 9;
    and.b32 %k, %sum, 1; setp.ne.u32 %p, %k, 0; setp.gt.u32 %q, %sum, 1;
    ld.param.u64 %g, [data]; cvt.u64.u32 %out, %own; add.s64 %g, %g, %out;
    mov.u32 %a, first; add.s32 %n, %own, 512; and.b32 %n, %n, 2047; add.s32 %n, %a, %n;
    add.s32 %a, %a, %own; mov.u32 %b, second; add.s32 %b, %b, %own;
    mov.u32 %c, open; add.s32 %c, %c, %own; mov.u32 %d, also_open; add.s32 %d, %d, %own;
    mov.u32 %k, 0;
  clear:
    add.s32 %at, %a, %k; st.shared.b64 [%at], 0; add.s32 %at, %b, %k; st.shared.b64 [%at], 0;
    add.s32 %at, %c, %k; st.shared.b64 [%at], 0;
    add.s32 %k, %k, 8; setp.lt.u32 %more, %k, 512; @%more bra clear;
  body:
)" + body +
         R"(
  epilogue:
    bar.sync 0; mov.u32 %k, 0;
  add_up:
    add.s32 %at, %a, %k; ld.shared.b32 %at, [%at]; mad.lo.u32 %sum, %sum, 1000003, %at;
    add.s32 %at, %b, %k; ld.shared.b32 %at, [%at]; mad.lo.u32 %sum, %sum, 1000003, %at;
    add.s32 %at, %c, %k; ld.shared.b32 %at, [%at]; mad.lo.u32 %sum, %sum, 1000003, %at;
    add.s32 %k, %k, 4; setp.lt.u32 %more, %k, 512; @%more bra add_up;
    st.global.b32 [%g+508], %sum;
  }
)";
}

std::string module_of(const std::string& kernels) {
  return R"(.version 7.8
.target sm_80
.address_size 64
.shared .align 16 .b8 first[2048];
.shared .align 16 .b8 second[2048];
.shared .align 4 .b8 loose[64];
.extern .shared .align 16 .b8 open[];
.extern .shared .align 16 .b8 also_open[];
.global .align 16 .b32 table[4] = {11, 12, 13, 14};
.func nothing() { ret; }
)" + kernels;
}

std::vector<std::uint32_t> result_of(const std::string& text, const std::string& name) {
  emulator::test_device device{text};
  std::vector<std::uint32_t> words(rig_threads * std::size_t{128});
  std::iota(words.begin(), words.end(), 1);
  for (std::uint32_t& word : words) word *= 2654435761U;
  const auto data = device.array(words);
  device.run(name, {{}, {rig_threads}, 2048}, data);
  return data.values();
}

bool gives(const std::vector<std::uint32_t>& expected, const std::string& rewritten,
           const std::string& name) {
  return result_of(rewritten, name) == expected &&
         result_of(with_alternate_copies_early(rewritten, false), name) == expected &&
         result_of(with_alternate_copies_early(rewritten, true), name) == expected;
}

std::string random_body(unsigned seed) {
  return body_maker{seed}.make();
}

}  // namespace gantry::ptx::copy_rig

// Parsing and validating PTX, against ptxas on the same file.

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include <gantry/ptx/validate.hpp>

#include "bench/cases.hpp"
#include "bench/measure.hpp"
#include "bench/rig.hpp"

namespace gantry::bench {
namespace {

/// Kernels of 1,000 instructions with a new register for each value, as compilers write them.
/// They are long so that what ptxas spends on each kernel does not flatter the ratio.
std::string sample_ptx(std::size_t kernels) {
  constexpr int steps = 100;
  constexpr std::string_view step = R"(	mad.lo.s32 %i#, %index, %count, #;
	setp.ge.u32 %p#, %i#, %count;
	@%p# bra $skip#;
	mul.wide.u32 %offset#, %i#, 4;
	add.s64 %address#, %base, %offset#;
	ld.global.f32 %x#, [%address#];
	cvt.rn.f32.s32 %y#, %i#;
	fma.rn.f32 %z#, %x#, 0f40490FDB, %y#;
	shfl.sync.bfly.b32 %w#, %z#, 1, 31, -1;
	st.global.f32 [%address#+4], %w#;
$skip#:
)";
  std::string body = R"((.param .u64 data, .param .u32 count) {
	.reg .pred %p<100>;
	.reg .b32 %index, %count, %i<100>;
	.reg .b64 %base, %offset<100>, %address<100>;
	.reg .f32 %x<100>, %y<100>, %z<100>, %w<100>;
	ld.param.u64 %base, [data];
	ld.param.u32 %count, [count];
	mov.u32 %index, %tid.x;
)";
  for (int i = 0; i < steps; ++i) {
    for (const char c : step) body += c == '#' ? std::to_string(i) : std::string{c};
  }
  std::string text = ".version 7.0\n.target sm_80\n.address_size 64\n";
  for (std::size_t i = 0; i < kernels; ++i) {
    text.append(".visible .entry k").append(std::to_string(i)).append(body).append("\tret;\n}\n");
  }
  return text;
}

void check_text(const std::string& text) {
  const std::vector<ptx::diagnostic> found = ptx::validate(text);
  if (!found.empty()) throw std::runtime_error{"the sample is refused: " + found[0].message};
}

/// The text as a file, for as long as ptxas needs it.
class sample_file {
 public:
  explicit sample_file(const std::string& text) {
    const int made = mkstemp(path_.data());
    if (made < 0) throw std::runtime_error{"cannot make " + path_};
    close(made);
    cubin_ = path_ + ".cubin";
    std::ofstream{path_} << text;
  }
  sample_file(const sample_file&) = delete;
  sample_file& operator=(const sample_file&) = delete;
  ~sample_file() {
    unlink(path_.c_str());
    unlink(cubin_.c_str());
  }

  /// False if `program` cannot be started.
  [[nodiscard]] bool assemble(const char* program) const {
    const std::array<const char*, 7> arguments{program,        "-O0",         "-arch=sm_80", "-o",
                                               cubin_.c_str(), path_.c_str(), nullptr};
    pid_t child = 0;
    if (posix_spawnp(&child, program, nullptr, nullptr, const_cast<char* const*>(arguments.data()),
                     environ) != 0) {
      return false;
    }
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0) {
      throw std::runtime_error{"ptxas refused the sample"};
    }
    return true;
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "gantry-parse-XXXXXX";
  std::string cubin_;
};

}  // namespace

figures parse(rig& on) {
  const std::size_t kernels = on.scaled(10);
  const std::string text = sample_ptx(kernels);
  const std::string tenfold = sample_ptx(10 * kernels);
  const comparison sizes{15, {[&] { check_text(text); }, [&] { check_text(tenfold); }}};
  figures found{{"bytes", static_cast<double>(text.size())},
                {"megabytes_per_second", 1 / sizes.microseconds(0, text.size())},
                {"tenfold_ratio_per_byte", sizes.ratio(1, 0) * static_cast<double>(text.size()) /
                                               static_cast<double>(tenfold.size())}};

  const sample_file file{text};
  for (const char* ptxas : {"ptxas", GANTRY_PTXAS}) {
    if (!file.assemble(ptxas)) continue;
    const comparison times{
        5, {[&] { check_text(text); }, [&] { static_cast<void>(file.assemble(ptxas)); }}};
    found.insert(found.begin(), {{"ratio", times.ratio(0, 1)}, {"ptxas_found", 1}});
    return found;
  }
  found.emplace_back("ptxas_found", 0);
  return found;
}

}  // namespace gantry::bench

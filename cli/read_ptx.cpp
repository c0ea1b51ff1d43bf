#include "cli/read_ptx.hpp"

#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <string_view>
#include <system_error>

#include <gantry/error.hpp>

#include "cli/printable.hpp"

namespace gantry::cli {
namespace {

constexpr std::size_t most_ptx_bytes = std::size_t{256} << 20;

[[noreturn]] void refuse_file(const std::string& path, const std::string& why) {
  throw error{errc::unreadable_file, "'" + printable(path) + "' " + why};
}

[[noreturn]] void refuse_for_errno(const std::string& path) {
  refuse_file(path, "cannot be read: " + std::generic_category().message(errno));
}

std::string read_stream(std::FILE* in, const std::string& path) {
  std::string text;
  std::array<char, 65536> chunk{};
  while (std::feof(in) == 0) {
    const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), in);
    if (std::ferror(in) != 0) refuse_for_errno(path);
    if (text.size() + count > most_ptx_bytes) refuse_file(path, "is over the limit of 256 MiB");
    text.append(chunk.data(), count);
    const bool is_elf = text.starts_with("\177ELF");
    if (is_elf || text.starts_with("\x50\xed\x55\xba")) {
      refuse_file(path, std::string{is_elf ? "is a cubin or another ELF file" : "is a fatbin"} +
                            ", not PTX; 'cuobjdump -ptx' prints any PTX that it holds");
    }
  }
  return text;
}

}  // namespace

std::string read_ptx(const std::string& path) {
  if (path == "-") return read_stream(stdin, path);
  // Judged before it is opened, since opening a device can block or have effects.
  struct stat facts{};
  if (stat(path.c_str(), &facts) != 0) refuse_for_errno(path);
  if (S_ISDIR(facts.st_mode)) refuse_file(path, "is a directory");
  if (!S_ISREG(facts.st_mode) && !S_ISFIFO(facts.st_mode)) {
    refuse_file(path, "is a device or a socket, not a file");
  }
  if (static_cast<std::size_t>(facts.st_size) > most_ptx_bytes) {
    refuse_file(path, "has " + std::to_string(facts.st_size) + " bytes, over the limit of 256 MiB");
  }
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> in{std::fopen(path.c_str(), "rb"),
                                                           std::fclose};
  if (!in) refuse_for_errno(path);
  return read_stream(in.get(), path);
}

}  // namespace gantry::cli

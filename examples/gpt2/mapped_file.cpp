#include "examples/gpt2/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace gpt2 {

mapped_file::mapped_file(const std::filesystem::path& path, std::size_t limit) {
  std::error_code failure;
  const std::size_t size = std::filesystem::file_size(path, failure);
  if (failure) throw bad_model{path, failure.message()};
  if (size == 0) throw bad_model{path, "the file is empty"};
  if (size > limit) {
    throw bad_model{path, "it has " + std::to_string(size) + " bytes, and the limit is " +
                              std::to_string(limit)};
  }
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw bad_model{path, std::generic_category().message(errno)};
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int cause = errno;
  close(descriptor);
  if (start == MAP_FAILED) throw bad_model{path, std::generic_category().message(cause)};
  bytes_ = {static_cast<const char*>(start), size};
}

mapped_file::~mapped_file() {
  munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

}  // namespace gpt2

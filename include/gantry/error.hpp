#pragma once

#include <stdexcept>
#include <string>
#include <system_error>
#include <type_traits>

namespace gantry {

/// What went wrong. New values are only ever added at the end.
enum class errc {
  invalid_argument = 1,  ///< A bad option, range or handle.
  invalid_launch,        ///< A shape or an argument that the kernel or the device cannot take.
  invalid_ptx,           ///< PTX that does not parse, or that the driver refuses.
  invalid_image,         ///< A cubin or fatbin that is damaged or holds no code for the device.
  unreadable_file,       ///< A file that is missing, too large or not readable.
  unknown_kernel,        ///< The program has no kernel of that name.
  wrong_signature,       ///< A kernel's C++ signature differs from its real parameter list.
  size_mismatch,         ///< The two ends of a copy differ in size.
  out_of_memory,         ///< Device, pinned or host memory has run out.
  queue_full,            ///< A job's queue, or the executor's number of jobs, is at its bound.
  cancelled,             ///< The job was cancelled, or only the wait.
  deadline_exceeded,     ///< The job's deadline passed before the operation was issued.
  device_lost,           ///< A kernel faulted. Only a new process recovers.
  shut_down,             ///< The executor takes no more work, or has stopped waiting for it.
  no_device,             ///< No driver, or no device with that ordinal.
  driver_error,          ///< Any other failure in the driver; see error::driver_code().
  call_failed,           ///< A function given to job::call returned a failing status.
  would_deadlock,        ///< A blocking wait on a thread that other waits depend on.
  forked,                ///< Use in a child process made by the system's fork().
  nested_limit,          ///< A kernel spawned past its limits, or a launch from the device failed.
};

/// The category of every errc.
[[nodiscard]] const std::error_category& error_category() noexcept;

/// Lets a std::error_code be made from an errc, and compared with one.
[[nodiscard]] inline std::error_code make_error_code(errc code) noexcept {
  return {static_cast<int>(code), error_category()};
}

/// The exception that Gantry throws. Compare `code()` with an errc.
class error : public std::system_error {
 public:
  /// `message` becomes what(), with nothing added.
  error(errc code, const std::string& message, int driver_code = 0);

  /// Names the kernel or job, the value, the limit and the call site. Its wording may change.
  [[nodiscard]] const char* what() const noexcept override { return message_.what(); }

  /// The driver's own CUresult, or 0 when the driver was not the source.
  [[nodiscard]] int driver_code() const noexcept { return driver_code_; }

 private:
  std::runtime_error message_;  // A string that copies without throwing.
  int driver_code_;
};

}  // namespace gantry

template <>
struct std::is_error_code_enum<gantry::errc> : std::true_type {};

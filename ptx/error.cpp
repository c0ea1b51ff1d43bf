// Here because the PTX toolkit throws it too, and links without the runtime.

#include <gantry/error.hpp>

namespace gantry {
namespace {

class category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "gantry"; }

  [[nodiscard]] std::string message(int value) const override {
    switch (static_cast<errc>(value)) {
      case errc::invalid_argument: return "invalid argument";
      case errc::invalid_launch: return "invalid launch";
      case errc::invalid_ptx: return "invalid PTX";
      case errc::invalid_image: return "invalid image";
      case errc::unreadable_file: return "unreadable file";
      case errc::unknown_kernel: return "unknown kernel";
      case errc::wrong_signature: return "wrong signature";
      case errc::size_mismatch: return "size mismatch";
      case errc::out_of_memory: return "out of memory";
      case errc::queue_full: return "queue full";
      case errc::cancelled: return "cancelled";
      case errc::deadline_exceeded: return "deadline exceeded";
      case errc::device_lost: return "device lost";
      case errc::shut_down: return "shut down";
      case errc::no_device: return "no device";
      case errc::driver_error: return "driver error";
      case errc::call_failed: return "call failed";
      case errc::would_deadlock: return "would deadlock";
      case errc::forked: return "used after fork";
      case errc::nested_limit: return "nested limit";
    }
    return "unknown error";
  }

  [[nodiscard]] std::error_condition default_error_condition(int value) const noexcept override {
    switch (static_cast<errc>(value)) {
      case errc::cancelled: return std::errc::operation_canceled;
      case errc::deadline_exceeded: return std::errc::timed_out;
      case errc::out_of_memory: return std::errc::not_enough_memory;
      default: return {value, *this};
    }
  }
};

}  // namespace

const std::error_category& error_category() noexcept {
  // Never destroyed, since errors are thrown at exit too.
  static const category* const instance =
      new category;  // NOLINT(bugprone-unhandled-exception-at-new)
  return *instance;
}

error::error(errc code, const std::string& message, int driver_code)
    : std::system_error{code},
      message_{make_error_code(code).message() + ": " + message},
      driver_code_{driver_code} {}

}  // namespace gantry

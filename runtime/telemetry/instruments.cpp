#include "runtime/telemetry/instruments.hpp"

#include <spdlog/fmt/fmt.h>

#include <utility>

#include <gantry/log.hpp>

#include "runtime/telemetry/nvtx.hpp"
#include "runtime/telemetry/trace.hpp"

namespace gantry::detail {
namespace {

std::atomic<unsigned> last_executor_number{0};

}  // namespace

instruments::instruments(const executor_options& options, int device)
    : number{++last_executor_number},
      level{options.statistics},
      marks_ranges{nvtx::is_wanted()},
      tracer{trace::from_environment()},
      always_on_{level != statistics::off || marks_ranges || tracer},
      device_{device},
      streams_{options.streams} {
  start_log();
}

void instruments::open(const std::string& device_name) {
  if (tracer) tracer->attach();
  if (!is_logged(log_level::info)) return;
  log(log_level::info, fmt::format("executor {} has {} streams on device {}, {}", number, streams_,
                                   device_, device_name));
}

void instruments::close() noexcept {
  if (tracer) tracer->detach();
  if (is_logged(log_level::info))
    log(log_level::info, fmt::format("executor {} has ended", number));
  flush_log();
}

void instruments::note_fault(const std::string& message) noexcept {
  const std::scoped_lock lock{fault_mutex_};
  if (std::exchange(faulted_, true)) return;
  log(log_level::error, message);
  if (!tracer) return;
  tracer->add_fault(message);
  tracer->save();
}

}  // namespace gantry::detail

#include "runtime/telemetry/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "runtime/driver/process.hpp"

namespace gantry::detail {

void log_warning(std::string_view message) noexcept {
  // Outside spdlog's registry, which is destroyed at exit and belongs to the application.
  static auto& logger =
      immortal<spdlog::logger>("gantry", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.log(spdlog::level::warn, spdlog::string_view_t{message.data(), message.size()});
}

}  // namespace gantry::detail

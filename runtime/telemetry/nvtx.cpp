#include "runtime/telemetry/nvtx.hpp"

#include <nvtx3/nvToolsExt.h>

#include "runtime/driver/process.hpp"

namespace gantry::detail::nvtx {
namespace {

nvtxDomainHandle_t domain() noexcept {
  static const auto only = nvtxDomainCreateA("gantry");
  return only;
}

}  // namespace

bool is_wanted() noexcept {
  if (environment("NVTX_INJECTION64_PATH").empty()) return false;
  domain();  // Loads the tool here, and not on a worker.
  return true;
}

void push(const std::string& name) noexcept {
  nvtxEventAttributes_t range{};
  range.version = NVTX_VERSION;
  range.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  range.messageType = NVTX_MESSAGE_TYPE_ASCII;
  range.message.ascii = name.c_str();
  nvtxDomainRangePushEx(domain(), &range);
}

void pop() noexcept {
  nvtxDomainRangePop(domain());
}

}  // namespace gantry::detail::nvtx

#include "emulator/api/call.hpp"
#include "emulator/capture.hpp"
#include "emulator/driver.hpp"

using namespace gantry::emulator;

namespace {

void check_mode(CUstreamCaptureMode mode) {
  require(mode == CU_STREAM_CAPTURE_MODE_GLOBAL || mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL ||
          mode == CU_STREAM_CAPTURE_MODE_RELAXED);
}

}  // namespace

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return call("cuStreamBeginCapture", [&] {
    check_mode(mode);
    const auto origin = find_stream(handle);
    origin->owner().require_healthy();
    capture::begin(*origin, mode);
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* captured) {
  return call("cuStreamEndCapture", [&] {
    required(captured) = nullptr;
    const auto origin = find_stream(handle);
    const auto ended = capture::of(*origin);
    require(ended != nullptr, CUDA_ERROR_ILLEGAL_STATE);
    // A fault is reported, but the capture still ends, or it would restrict its thread for good.
    const CUgraph made = ended->end(*origin);
    const CUresult fault = origin->owner().status();
    if (fault == CUDA_SUCCESS) {
      *captured = made;
    } else {
      destroy_graph(made);
    }
    return fault;
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return call("cuStreamIsCapturing", [&] {
    const auto asked = find_stream(handle);
    require(!depends_on_a_capture(*asked), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    required(status) = CU_STREAM_CAPTURE_STATUS_NONE;
    if (const auto own = capture::of(*asked)) {
      *status = own->is_invalidated() ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                      : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    }
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return call("cuThreadExchangeStreamCaptureMode", [&] {
    check_mode(required(mode));
    std::swap(*mode, this_thread().capture_mode);
  });
}

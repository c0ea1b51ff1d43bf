#include <cudaTypedefs.h>

#include <algorithm>

#include "tests/driver/fixture.hpp"

namespace gantry::testing {
namespace {

using driver_stream = started_driver;
using driver_event = started_driver;

// cuStreamQuery, cuStreamSynchronize
TEST_F(driver_stream, runs_in_order_and_behind_the_host) {
  CUstream stream = make_stream();
  unsigned* digits = pinned_word();
  gate held{*this, stream};
  for (const unsigned digit : {1U, 2U, 3U}) ok(launch("append", stream, digits, digit));
  EXPECT_EQ(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  held.open();
  ok(cuStreamSynchronize(stream));
  EXPECT_EQ(cuStreamQuery(stream), CUDA_SUCCESS);
  EXPECT_EQ(*digits, 123U);
}

// cuStreamCreate, and "Stream synchronization behavior" in the driver API's manual
TEST_F(driver_stream, the_legacy_stream_orders_blocking_streams) {
  CUstream first = make_stream(CU_STREAM_DEFAULT);
  CUstream second = make_stream(CU_STREAM_DEFAULT);
  unsigned* digits = pinned_word();
  gate held{*this, first};
  ok(launch("append", first, digits, 1U));
  ok(launch("append", CU_STREAM_LEGACY, digits, 2U));
  ok(launch("append", CU_STREAM_PER_THREAD, digits, 3U));
  ok(launch("append", nullptr, digits, 4U));
  ok(launch("append", second, digits, 5U));
  held.open();
  ok(cuStreamSynchronize(second));
  EXPECT_EQ(*digits, 12345U);
}

// cuStreamCreateWithPriority
TEST_F(driver_stream, a_priority_is_clamped) {
  int least = 0;
  int greatest = 0;
  ok(cuCtxGetStreamPriorityRange(&least, &greatest));
  EXPECT_LE(greatest, least);
  for (const int wanted : {greatest - 100, greatest, least + 100}) {
    CUstream stream = nullptr;
    ok(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, wanted));
    int priority = 0;
    ok(cuStreamGetPriority(stream, &priority));
    EXPECT_EQ(priority, std::clamp(wanted, greatest, least));
  }
}

// cuStreamGetCtx
TEST_F(driver_stream, belongs_to_the_context_that_made_it) {
  CUstream stream = make_stream();
  ok(cuCtxSetCurrent(nullptr));
  CUcontext owner = nullptr;
  ok(cuStreamGetCtx(stream, &owner));
  EXPECT_EQ(owner, primary);
  EXPECT_EQ(cuStreamGetCtx(nullptr, &owner), CUDA_ERROR_INVALID_CONTEXT);
}

// cuStreamDestroy, cuEventDestroy
TEST_F(driver_stream, destroying_does_not_wait_or_cancel) {
  CUstream stream = make_stream();
  CUevent event = make_event();
  unsigned* result = pinned_word();
  gate held{*this, stream};
  ok(launch("store", stream, result, 9U));
  ok(cuEventRecord(event, stream));
  ok(cuEventDestroy(event));
  ok(cuStreamDestroy(stream));
  held.open();
  ok(cuCtxSynchronize());
  EXPECT_EQ(*result, 9U);
}

// cuLaunchHostFunc
TEST_F(driver_stream, a_host_function_takes_its_turn) {
  CUstream stream = make_stream();
  unsigned* digits = pinned_word();
  const CUhostFn append_two = [](void* word) {
    unsigned& value = *static_cast<unsigned*>(word);
    value = value * 10 + 2;
  };
  ok(launch("append", stream, digits, 1U));
  ok(cuLaunchHostFunc(stream, append_two, digits));
  ok(launch("append", stream, digits, 3U));
  ok(cuStreamSynchronize(stream));
  EXPECT_EQ(*digits, 123U);
}

// cuEventRecord
TEST_F(driver_event, is_complete_until_recorded_and_keeps_only_the_last_record) {
  CUstream stream = make_stream();
  CUevent event = make_event();
  EXPECT_EQ(cuEventQuery(event), CUDA_SUCCESS);
  ok(cuEventRecord(event, stream));
  ok(cuEventSynchronize(event));
  gate held{*this, stream};
  EXPECT_EQ(cuEventQuery(event), CUDA_SUCCESS);
  ok(cuEventRecord(event, stream));
  EXPECT_EQ(cuEventQuery(event), CUDA_ERROR_NOT_READY);
  held.open();
  ok(cuEventSynchronize(event));
  EXPECT_EQ(cuEventQuery(event), CUDA_SUCCESS);
}

// cuEventRecord, cuStreamWaitEvent
TEST_F(driver_event, a_wait_keeps_the_record_that_it_saw) {
  CUstream producer = make_stream();
  CUstream consumer = make_stream();
  CUstream idle = make_stream();
  CUevent event = make_event(CU_EVENT_DISABLE_TIMING);
  unsigned* digits = pinned_word();
  gate held{*this, producer};
  ok(launch("append", producer, digits, 1U));
  ok(cuEventRecord(event, producer));
  ok(cuStreamWaitEvent(consumer, event, 0));
  ok(cuEventRecord(event, idle));
  ok(launch("append", consumer, digits, 2U));
  EXPECT_EQ(cuStreamQuery(consumer), CUDA_ERROR_NOT_READY);
  held.open();
  ok(cuStreamSynchronize(consumer));
  EXPECT_EQ(*digits, 12U);
}

// cuEventRecord, cuStreamWaitEvent
TEST_F(driver_event, another_context_may_wait_for_it_but_not_record_it) {
  CUevent event = make_event();
  ok(cuEventRecord(event, make_stream()));
  CUcontext other = nullptr;
  ok(cuCtxCreate_v2(&other, 0, 0));
  CUstream foreign = make_stream();
  EXPECT_EQ(cuEventRecord(event, foreign), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_EQ(cuStreamWaitEvent(foreign, event, 0), CUDA_SUCCESS);
  EXPECT_EQ(cuStreamSynchronize(foreign), CUDA_SUCCESS);
}

// cuEventElapsedTime
TEST_F(driver_event, timing_needs_two_finished_timed_records) {
  CUstream stream = make_stream();
  CUevent start = make_event();
  CUevent end = make_event();
  CUevent untimed = make_event(CU_EVENT_DISABLE_TIMING);
  float milliseconds = -1;
  ok(cuEventRecord(start, stream));
  ok(cuEventRecord(untimed, stream));
  ok(cuStreamSynchronize(stream));
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, end), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, untimed), CUDA_ERROR_INVALID_HANDLE);
  gate held{*this, stream};
  ok(cuEventRecord(end, stream));
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, end), CUDA_ERROR_NOT_READY);
  held.open();
  ok(cuEventSynchronize(end));
  ok(cuEventElapsedTime(&milliseconds, start, end));
  EXPECT_GT(milliseconds, 0);

  // The runtime asks for the first form, which is all that a driver before 12.8 has.
  void* first_form = nullptr;
  float same = -1;
  ok(cuGetProcAddress_v2("cuEventElapsedTime", &first_form, 2000, 0, nullptr));
  ok(reinterpret_cast<PFN_cuEventElapsedTime_v2000>(first_form)(&same, start, end));
  EXPECT_NEAR(same, milliseconds, 0.01);
}

// cuEventCreate
TEST_F(driver_event, interprocess_needs_timing_off) {
  CUevent event = nullptr;
  EXPECT_EQ(cuEventCreate(&event, CU_EVENT_INTERPROCESS), CUDA_ERROR_INVALID_VALUE);
}

}  // namespace
}  // namespace gantry::testing

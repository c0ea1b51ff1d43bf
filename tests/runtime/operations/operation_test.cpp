#include <array>
#include <cstring>
#include <numeric>
#include <thread>

#include "tests/support/rig.hpp"

namespace gantry::testing {
namespace {

struct Operations : rig {
  executor gpu{device, {.streams = 2, .staging_bytes = 32 << 10}};
  job work = gpu.make_job();

  template <class T>
  void expect_fill(const T& value) {
    // The neighbours show a fill that runs over, and put the start at an odd place.
    const buffer<T> cells = work.allocate<T>(7);
    work.fill(cells, T{});
    work.fill(cells.slice(1, 5), value);
    EXPECT_EQ(work.download(cells).get(),
              (std::vector<T>{{}, value, value, value, value, value, {}}));
  }
};

TEST_F(Operations, RunSaxpy) {
  const buffer<float> x = work.allocate<float>(3), y = work.allocate<float>(3);
  work.upload(std::vector{1.0F, 2.0F, 3.0F}, x);
  work.upload({10, 20, 30}, y);
  work.launch(saxpy, cover(3), 2.0F, x, y, 3);
  EXPECT_EQ(work.download(y).get(), (std::vector{12.0F, 24.0F, 36.0F}));
}

TEST_F(Operations, TakeSlicesAndRawPointers) {
  const buffer<unsigned> cells = work.allocate<unsigned>(3);
  work.fill(cells, 1);
  work.launch(append, one_thread, cells.slice(1, 1), 2).get();
  work.launch(append, one_thread, cells.data() + 2, 3);
  work.copy(cells.slice(2, 1), cells.slice(0, 1));
  EXPECT_EQ(work.download(cells).get(), (std::vector<unsigned>{13, 12, 13}));
}

TEST_F(Operations, EmptyInputGivesAnEmptyResult) {
  const buffer<float> x = work.allocate<float>(0), y = device.allocate<float>(0);
  work.upload(std::vector<float>{}, x);
  work.upload(device.allocate_pinned<float>(0), y);
  work.fill(x, 1);
  work.copy(x, y);
  const pinned<unsigned> launched = make_cell();
  work.launch(count, cover(0), launched);
  work.launch(count, cover(0, 1LL << 40), launched);
  work.launch(saxpy, cover(0), 2.0F, x, y, 0);
  EXPECT_TRUE(work.download(y).get().empty());
  EXPECT_EQ(launched[0], 0U);
}

TEST_F(Operations, CopyMoreThanTheStagingMemoryHolds) {
  for (const std::size_t size : {1, 999, 1024, 1025, 100'003}) {
    std::vector<int> values(size);
    std::iota(values.begin(), values.end(), static_cast<int>(size));
    const buffer<int> copied = work.allocate<int>(size), adopted = work.allocate<int>(size);
    work.upload(values, copied);
    work.upload(std::vector{values}, adopted);
    const auto [first, second] = when_all(work.download(copied), work.download(adopted)).get();
    EXPECT_TRUE(first == values && second == values) << size;
  }
}

TEST_F(Operations, SharePinnedMemory) {
  const pinned<int> in = device.allocate_pinned<int>(4), out = device.allocate_pinned<int>(4);
  std::iota(in.begin(), in.end(), 5);
  std::ranges::fill(out, 0);
  const buffer<int> middle = work.allocate<int>(4);
  work.upload(in, middle);
  work.download(middle.slice(1, 2), out.slice(2, 2)).get();
  EXPECT_EQ(std::vector(out.begin(), out.end()), (std::vector{0, 0, 6, 7}));
}

TEST_F(Operations, FillWithValuesOfAnySize) {
  expect_fill<char>('x');
  expect_fill<short>(0x1234);
  expect_fill<int>(-1);
  expect_fill<float>(1.5F);
  expect_fill<double>(3.141592653589793);
  expect_fill<std::uint64_t>(0x0000'0007'0000'0007);
  expect_fill(std::array<char, 3>{1, 2, 3});
  expect_fill(std::array<short, 3>{7, 7, 7});
  expect_fill(std::array<float, 3>{1, 2, 3});
}

TEST_F(Operations, AnUploadCopiesWhatItDoesNotOwnBeforeItReturns) {
  for (const std::size_t size : {4, 10'000}) {
    std::vector<int> values(size, 1);
    const buffer<int> from_lvalue = work.allocate<int>(size), from_view = work.allocate<int>(size);
    const gate slow = make_gate();
    job blocker = gpu.make_job();
    work.after(when_all(slow.queue_on(blocker)));
    work.upload(values, from_lvalue);
    work.upload(std::span{values}, from_view);
    std::ranges::fill(values, 2);
    slow.open();
    EXPECT_EQ(work.download(from_lvalue).get(), std::vector(size, 1));
    EXPECT_EQ(work.download(from_view).get(), std::vector(size, 1));
  }
}

TEST_F(Operations, ACopyOfTheWrongSizeIsRefusedAndLosesNothing) {
  const buffer<int> three = device.allocate<int>(3), four = device.allocate<int>(4);
  const pinned<int> five = device.allocate_pinned<int>(5);
  std::vector<int> source{1, 2};
  EXPECT_TRUE(throws(errc::size_mismatch, [&] { work.upload(std::move(source), three); },
                     {"2 elements", "has 3", "operation_test.cpp"}));
  EXPECT_EQ(source, (std::vector{1, 2}));
  EXPECT_TRUE(throws(errc::size_mismatch, [&] { work.copy(three, four); }));
  EXPECT_TRUE(throws(errc::size_mismatch, [&] { work.upload(five, four); }));
  EXPECT_TRUE(throws(errc::size_mismatch, [&] { work.download(four, five); }));
  EXPECT_TRUE(throws(errc::invalid_argument, [&] { work.copy(four.slice(0, 2), four.slice(1, 2)); },
                     {"overlap"}));
  EXPECT_TRUE(work.finished().ready());
  EXPECT_NO_THROW(work.fill(three, 0).get());
}

TEST_F(Operations, ABufferHasNoAddressUntilItIsAllocated) {
  const gate slow = make_gate();
  job blocker = gpu.make_job();
  work.after(when_all(slow.queue_on(blocker)));
  const buffer<int> later = work.allocate<int>(1);
  EXPECT_TRUE(throws(errc::invalid_argument, [&] { (void)later.data(); }, {"no address"}));
  slow.open();
  work.finished().get();
  EXPECT_NE(later.data(), nullptr);
}

TEST_F(Operations, OwnEverythingUntilTheDeviceIsDone) {
  const gate slow = make_gate();
  const pinned<unsigned> result = make_cell();
  std::optional<kernel<void(unsigned*, unsigned)>> own_kernel{
      std::in_place, program::from_file(device, kernel_path("runtime_kernels.ptx")), "append"};
  future<> ended;
  {
    job doomed = gpu.make_job();
    const buffer<unsigned> cell = doomed.allocate<unsigned>(1);
    doomed.upload(std::vector{4U}, cell);
    slow.block(doomed);
    doomed.launch(*own_kernel, one_thread, cell, 2);
    ended = doomed.download(cell, result);
    own_kernel.reset();
  }
  const buffer<unsigned> newer = work.allocate<unsigned>(1);
  work.fill(newer, 7).get();
  slow.open();
  ended.get();
  EXPECT_EQ(result[0], 42U);
  EXPECT_EQ(work.download(newer).get().front(), 7U);
}

TEST_F(Operations, NoCallWaitsForAKernelThatIsRunning) {
  std::optional<buffer<int>> dropped = device.allocate<int>(1000);
  const gate slow = make_gate();
  slow.block(work);
  dropped.reset();
  const buffer<int> big = work.allocate<int>(100'000);
  work.upload(std::vector(100'000, 3), big);
  work.launch(nothing, one_thread);
  const future<std::vector<int>> result = work.download(big);
  EXPECT_FALSE(result.ready());
  slow.open();
  EXPECT_EQ(result.get(), std::vector(100'000, 3));
}

TEST_F(Operations, LeaveEveryThreadsContextAsItWas) {
  const auto exercise = [&](CUcontext expected) {
    executor own{device, {.streams = 1}};
    job each = own.make_job();
    const buffer<unsigned> cell = device.allocate<unsigned>(1);
    each.fill(cell, 1);
    each.launch(kernel<void(unsigned*, unsigned)>{code, "append"}, one_thread, cell, 2);
    EXPECT_EQ(each.download(cell).get().front(), 12U);
    CUcontext current = nullptr;
    EXPECT_EQ(DRIVER_CALL(device, cuCtxGetCurrent)(&current), CUDA_SUCCESS);
    EXPECT_EQ(current, expected);
  };
  std::jthread{exercise, nullptr}.join();
  std::jthread{[&] {
    CUcontext other = nullptr;
    const auto create = reinterpret_cast<CUresult (*)(CUcontext*, unsigned, CUdevice)>(
        driver_symbol(device, "cuCtxCreate_v2"));
    ASSERT_EQ(create(&other, 0, 0), CUDA_SUCCESS);
    exercise(other);
    DRIVER_CALL(device, cuCtxDestroy)(other);
  }}.join();
}

}  // namespace
}  // namespace gantry::testing

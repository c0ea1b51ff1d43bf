#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "tests/support/rig.hpp"
#include "tests/support/shell.hpp"

namespace gantry::testing {
namespace {

namespace fs = std::filesystem;

/// Runs the first test below in a new process, and gives what it printed.
std::string open_device_with(const std::string& environment) {
  return run_shell(environment + " '" + fs::read_symlink("/proc/self/exe").string() +
                   "' --gtest_filter=Loader.OpensOneDeviceTwice 2>&1")
      .output;
}

std::size_t occurrences(std::string_view text, std::string_view word) {
  std::size_t found = 0;
  for (auto at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1))
    ++found;
  return found;
}

TEST(Loader, OpensOneDeviceTwice) {
  const device first;
  EXPECT_EQ(first, device{0});
  std::cout << "opened " << (first.is_emulated() ? "the emulator" : "a GPU") << "\n";
}

TEST(Loader, AutoTakesTheEmulatorWithOneWarningWhenThereIsNoDevice) {
  const std::string output = open_device_with("CUDA_VISIBLE_DEVICES= GANTRY_DRIVER=auto");
  EXPECT_EQ(occurrences(output, "opened the emulator"), 1U) << output;
  EXPECT_EQ(occurrences(output, "[warning]"), 1U) << output;
}

TEST(Loader, AskingForTheEmulatorGivesNoWarning) {
  const std::string output = open_device_with("GANTRY_DRIVER=emulator");
  EXPECT_EQ(occurrences(output, "opened the emulator"), 1U) << output;
  EXPECT_EQ(occurrences(output, "[warning]"), 0U) << output;
}

TEST(Loader, CudaNeverFallsBack) {
  const std::string output = open_device_with("CUDA_VISIBLE_DEVICES= GANTRY_DRIVER=cuda");
  EXPECT_EQ(occurrences(output, "opened"), 0U) << output;
  EXPECT_NE(output.find("no device: "), std::string::npos) << output;
}

TEST(Loader, ADriverThatIsThereButBrokenIsAnErrorUnderAuto) {
  const fs::path folder = fs::temp_directory_path() / ("gantry-broken-" + std::to_string(getpid()));
  fs::create_directory(folder);
  std::ofstream{folder / "libcuda.so.1"} << "not a library";
  const std::string unloadable = open_device_with("GANTRY_DRIVER=auto LD_LIBRARY_PATH='" +
                                                  folder.string() + "':$LD_LIBRARY_PATH");
  fs::remove_all(folder);
  EXPECT_NE(unloadable.find("driver error: cannot load"), std::string::npos) << unloadable;

  const std::string unstartable =
      open_device_with("GANTRY_DRIVER=auto GANTRY_EMULATOR_DEVICES=many LD_LIBRARY_PATH='" +
                       (build_root() / "emulator").string() + "':$LD_LIBRARY_PATH");
  EXPECT_NE(unstartable.find("failed to start"), std::string::npos) << unstartable;
}

TEST(Loader, NamesWhatIsWrongWithTheVariable) {
  const auto open = [](const char* value) {
    return [value] {
      setenv("GANTRY_DRIVER", value, 1);
      const device opened;
    };
  };
  EXPECT_TRUE(
      throws(errc::invalid_argument, open("emulatr"), {"'emulatr'", "auto, cuda, emulator"}));
  EXPECT_TRUE(throws(errc::no_device, open("/nowhere/libcuda.so"), {"/nowhere/libcuda.so"}));
  EXPECT_TRUE(throws(errc::driver_error, open("libm.so.6"), {"has no cuInit"}));
}

TEST(Loader, RefusesAnOrdinalOutOfRange) {
  const int count = device::count();
  EXPECT_TRUE(throws(errc::no_device, [&] { const device missing{count}; },
                     {"no device " + std::to_string(count)}));
  EXPECT_TRUE(throws(errc::no_device, [] { const device missing{-1}; }, {"no device -1"}));
}

using Fork = rig;

TEST_F(Fork, AChildGetsAClearErrorAndTheParentGoesOn) {
  std::optional<executor> gpu{std::in_place, device};
  job work = gpu->make_job();
  const gate slow = make_gate();
  const future<> pending = slow.block(work);
  buffer<int> memory = device.allocate<int>(1);

  const pid_t child = ::fork();
  if (child == 0) {
    const bool refused = throws(errc::forked, [] { const gantry::device again; }, {"fork()"}) &&
                         throws(errc::forked, [&] { memory = device.allocate<int>(1); }) &&
                         throws(errc::forked, [&] { work.launch(nothing, one_thread); }) &&
                         throws(errc::forked, [&] { work = gpu->make_job(); }) &&
                         fails(errc::forked, pending);
    work = {};
    memory = {};
    gpu.reset();
    _exit(refused ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  slow.open();
  EXPECT_NO_THROW(pending.get());
}

}  // namespace
}  // namespace gantry::testing

// Kernels on the emulator, against the same computations as scalar C++ and on PoCL.

#include <dlfcn.h>

#include <iostream>
#include <stdexcept>
#include <string>

#include "bench/cases.hpp"
#include "bench/emulate.hpp"
#include "bench/measure.hpp"
#include "bench/rig.hpp"
#include "emulator/control.hpp"

#define EMULATOR_CALL(name) reinterpret_cast<decltype(&name)>(find(EMULATOR_SYMBOL(name)))
#define EMULATOR_SYMBOL(name) #name

namespace gantry::bench {
namespace {

/// The emulator through plain driver calls, whatever driver the other cases use.
class bare_emulator {
 public:
  explicit bare_emulator(const device& emulated)
      : library_{dlopen(emulated.properties().driver.c_str(), RTLD_NOW | RTLD_NOLOAD)} {
    const auto path = beside_bin("kernels/emulate.ptx");
    check(EMULATOR_CALL(cuCtxCreate)(&context_, nullptr, 0, 0));
    check(EMULATOR_CALL(cuModuleLoad)(&module_, path.c_str()));
  }
  bare_emulator(const bare_emulator&) = delete;
  bare_emulator& operator=(const bare_emulator&) = delete;
  ~bare_emulator() {
    EMULATOR_CALL(cuEmulatorSetThreads)(0);
    EMULATOR_CALL(cuCtxDestroy)(context_);
  }

  void use_threads(unsigned count) const { check(EMULATOR_CALL(cuEmulatorSetThreads)(count)); }

  [[nodiscard]] prepared_workload prepare(const workload& work) const {
    CUfunction kernel = nullptr;
    check(EMULATOR_CALL(cuModuleGetFunction)(&kernel, module_, work.name));
    CUdeviceptr out = upload(work.out);
    return {[this, kernel, out, first = upload(work.first), second = upload(work.second),
             n = work.n, factor = work.factor, &work]() mutable {
              std::array<void*, 5> arguments{&out, &first, &second, &n, &factor};
              check(EMULATOR_CALL(cuLaunchKernel)(kernel, work.grid[0], work.grid[1], 1,
                                                  work.block[0], work.block[1], 1, 0, nullptr,
                                                  arguments.data(), nullptr));
              check(EMULATOR_CALL(cuStreamSynchronize)(nullptr));
            },
            [this, out, &work] {
              words result(work.out.size());
              check(EMULATOR_CALL(cuMemcpyDtoH)(result.data(), out, 4 * result.size()));
              return result;
            }};
  }

 private:
  [[nodiscard]] void* find(const char* symbol) const { return dlsym(library_, symbol); }

  [[nodiscard]] CUdeviceptr upload(const words& from) const {
    CUdeviceptr made = 0;
    check(EMULATOR_CALL(cuMemAlloc)(&made, 4 * from.size()));
    check(EMULATOR_CALL(cuMemcpyHtoD)(made, from.data(), 4 * from.size()));
    return made;
  }

  void* library_;
  CUcontext context_ = nullptr;
  CUmodule module_ = nullptr;
};

}  // namespace

figures emulate(rig& on) {
  const bare_emulator emulator{on.emulated_device()};
  const workload_preparer pocl = open_pocl();
  if (!pocl) std::cerr << "gantry-bench: PoCL is not installed, so its figures are left out\n";
  const std::size_t rounds = on.scaled(21);
  figures results;
  for (const workload& work : make_workloads()) {
    words expected = work.out;
    std::vector<std::function<void()>> ways{[&] {
      work.baseline(expected.data(), work.first.data(), work.second.data(), work.n, work.factor);
    }};
    std::vector<prepared_workload> devices{emulator.prepare(work)};
    if (pocl) devices.push_back(pocl(work));
    for (const prepared_workload& each : devices) ways.push_back(each.run);

    // All that a way needs is on one thread at a time, so CPU time leaves out only other programs.
    emulator.use_threads(1);
    const comparison times{rounds, ways, cpu_seconds};
    const std::string name = work.name;
    for (std::size_t i = 0; i < devices.size(); ++i) {
      const std::string key = i == 0 ? name : "pocl_" + name;
      if (devices[i].result() != expected) throw std::runtime_error{key + " gave a wrong result"};
      results.emplace_back(key, times.ratio(i + 1, 0));
    }
    results.emplace_back(name + "_baseline_us", times.microseconds(0, 1));

    if (work.grid[0] == 1) continue;
    const auto on_threads = [&](unsigned count) {
      return [&, count] {
        emulator.use_threads(count);
        devices[0].run();
      };
    };
    const comparison threads{rounds, {on_threads(1), on_threads(2)}};
    results.emplace_back(name + "_two_thread_speedup", threads.ratio(0, 1));
  }
  return results;
}

}  // namespace gantry::bench

#undef EMULATOR_CALL
#undef EMULATOR_SYMBOL

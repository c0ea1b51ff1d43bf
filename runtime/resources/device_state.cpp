#include "runtime/resources/device_state.hpp"

#include <array>
#include <cstdlib>
#include <map>

#include "runtime/driver/process.hpp"
#include "runtime/telemetry/log.hpp"

namespace gantry::detail {
namespace {

struct registry {
  std::mutex mutex;
  std::map<std::pair<const driver*, int>, device_state*> devices;
  std::vector<service_thread*> releasers;
};

registry& opened() {
  static auto& instance = immortal<registry>();
  return instance;
}

std::atomic<bool> exiting{false};
thread_local constinit bool is_a_releaser = false;

/// Registered after cuInit, so it runs before the driver's own teardown, which no free may race.
/// The threads go on, since an executor in a static may still wait for one of them.
void stop_releasing() {
  if (in_forked_child() || exiting) return;
  std::unique_lock lock{opened().mutex};
  const std::vector<service_thread*> releasers = opened().releasers;
  lock.unlock();
  const auto flush_all = [&] {
    for (service_thread* releaser : releasers) releaser->flush(std::chrono::seconds{1});
  };
  flush_all();  // What the program has let go of is still destroyed.
  exiting = true;
  flush_all();
}

void check_opening(const driver& api, CUresult result, int ordinal) {
  if (result == CUDA_SUCCESS) return;
  throw error{result == CUDA_ERROR_OUT_OF_MEMORY ? errc::out_of_memory : errc::driver_error,
              fmt::format("opening device {} gave {}", ordinal, describe(api, result)), result};
}

CUdevice handle_of(const driver& api, int ordinal) {
  int count = 0;
  check_opening(api, api.device_count(&count), ordinal);
  if (ordinal < 0 || ordinal >= count) {
    raise(errc::no_device, "there is no device {}: {} has {}, numbered from 0", ordinal,
          in_quotes(api.path), count);
  }
  CUdevice handle = 0;
  check_opening(api, api.device_get(&handle, ordinal), ordinal);
  return handle;
}

/// Gives a function that reads one attribute of the device.
auto attributes_of(const driver& api, int ordinal, CUdevice handle) {
  return [&api, ordinal, handle](CUdevice_attribute which) {
    int value = 0;
    check_opening(api, api.device_attribute(&value, which, handle), ordinal);
    return value;
  };
}

device_abilities read_abilities(const driver& api, int ordinal) {
  const auto attribute = attributes_of(api, ordinal, handle_of(api, ordinal));
  return {attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH) != 0,
          attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0,
          attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)};
}

device_properties read_properties(const driver& api, int ordinal) {
  const CUdevice handle = handle_of(api, ordinal);
  const auto attribute = attributes_of(api, ordinal, handle);
  std::array<char, 256> name{};
  check_opening(api, api.device_name(name.data(), name.size() - 1, handle), ordinal);
  std::size_t memory_bytes = 0;
  check_opening(api, api.device_total_memory(&memory_bytes, handle), ordinal);
  return {
      .name = name.data(),
      .ordinal = ordinal,
      .driver = api.path,
      .driver_version = api.version,
      .compute_capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
      .multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .warp_size = attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
      .memory_bytes = memory_bytes,
      .max_grid = {attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
                   attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                   attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
      .max_block = {attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
                    attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                    attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
      .max_threads_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .max_shared_bytes_per_block = static_cast<std::size_t>(
          attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)),
  };
}

}  // namespace

device_state& device_state::open(const driver& api, int ordinal) {
  registry& all = opened();
  const std::scoped_lock lock{all.mutex};
  auto found = all.devices.find({&api, ordinal});
  if (found == all.devices.end()) {
    found = all.devices.emplace(std::pair{&api, ordinal}, new device_state{api, ordinal}).first;
    all.releasers.push_back(found->second->releaser_);
    std::atexit(stop_releasing);
  }
  return *found->second;
}

device_state::device_state(const driver& table, int ordinal)
    : api{table},
      properties{read_properties(table, ordinal)},
      abilities{read_abilities(table, ordinal)} {
  check_opening(api, api.primary_context_retain(&context_, handle_of(api, ordinal)), ordinal);
  releaser_ = &immortal<service_thread>("gantry-release", log_warning);
  releaser_->post([] { is_a_releaser = true; });
}

bool device_state::is_a_devices_thread() noexcept {
  return is_a_releaser;
}

failure_ptr device_state::declare_lost(CUresult result, std::string_view circumstances) {
  const std::scoped_lock lock{mutex_};
  if (!loss_) {
    loss_ = share({errc::device_lost,
                   fmt::format("device {} reported {}, {}. Its context is beyond repair, and only "
                               "a new process recovers",
                               properties.ordinal, describe(api, result), circumstances),
                   result});
    lost_.store(true, std::memory_order_release);
  }
  return loss_;
}

failure_ptr device_state::explain(CUresult result, std::string_view action) {
  if (is_sticky(result)) return declare_lost(result, fmt::format("seen while {}", action));
  return explain_plainly(result, action);
}

failure_ptr device_state::explain_plainly(CUresult result, std::string_view action) const {
  if (result == CUDA_ERROR_OUT_OF_MEMORY && exiting) {
    return share(
        {errc::shut_down,
         fmt::format("{} found no memory. The process is exiting, so none is freed any more",
                     action),
         result});
  }
  return share({result == CUDA_ERROR_OUT_OF_MEMORY ? errc::out_of_memory : errc::driver_error,
                fmt::format("{} gave {}", action, describe(api, result)), result});
}

void device_state::check(CUresult result, std::string_view action) {
  if (result != CUDA_SUCCESS) explain(result, action)->raise();
}

void device_state::defer(std::function<CUresult()> release) noexcept {
  releaser_->post([this, release = std::move(release)] {
    // Nobody is left to hear of a failure, so a passing one gets a second try.
    for (int attempt = 0; attempt < 2 && !exiting; ++attempt) {
      const context_scope scope{api, context_};
      const CUresult result = scope.status() == CUDA_SUCCESS ? release() : scope.status();
      if (result == CUDA_SUCCESS || is_sticky(result)) return;
    }
  });
}

void device_state::run_blocking(std::function<void(CUresult)> call) {
  releaser_->post([this, call = std::move(call)] {
    const context_scope scope{api, context_};
    call(scope.status());
  });
}

void device_state::release_later(std::shared_ptr<const void> owner) noexcept {
  if (!owner) return;
  releaser_->post([this, owner = std::move(owner)]() mutable {
    thread_local std::vector<std::shared_ptr<const void>> kept_for_ever;
    if (exiting) return kept_for_ever.push_back(std::move(owner));
    const context_scope scope{api, context_};
    owner.reset();
  });
}

void device_state::reclaim(std::function<void()> done) {
  defer([this] {
    std::unique_lock lock{mutex_};
    const std::vector<CUmemoryPool> pools = pools_;
    lock.unlock();
    for (CUmemoryPool pool : pools) api.pool_trim(pool, 0);
    return CUDA_SUCCESS;
  });
  releaser_->post(std::move(done));
}

void device_state::reclaim_and_wait() {
  reclaim([] {});
  releaser_->flush();
}

void device_state::add_pool(CUmemoryPool pool) {
  const std::scoped_lock lock{mutex_};
  pools_.push_back(pool);
}

void device_state::remove_pool(CUmemoryPool pool) {
  const std::scoped_lock lock{mutex_};
  std::erase(pools_, pool);
}

const driver& device_scope::usable(device_state& device) {
  require_parent_process();
  if (const failure_ptr loss = device.loss()) loss->raise();
  return device.api;
}

device_scope::device_scope(device_state& device) : context_scope{usable(device), device.context()} {
  device.check(status(), "making the context current");
}

}  // namespace gantry::detail

#include "runtime/resources/launch_pool.hpp"

#include <algorithm>
#include <vector>

#include "runtime/driver/table.hpp"

namespace gantry::detail {

launch_pool::claim::claim(launch_pool& pool, std::size_t slots, std::size_t least_capacity) noexcept
    : pool_{pool}, slots_{slots}, least_capacity_{std::max(slots, least_capacity)} {}

launch_pool::claim::~claim() {
  std::unique_lock lock{pool_.mutex_};
  if (state_ == state::waiting) pool_.waiting_.erase(place_);
  if (state_ == state::granted) pool_.in_use_ -= slots_;
  if (must_grow_) pool_.growing_ = false;
  pool_.grant_waiting(std::move(lock));
}

bool launch_pool::claim::ask(std::function<void()> granted) {
  const std::scoped_lock lock{pool_.mutex_};
  if (state_ == state::fresh && !(pool_.waiting_.empty() && pool_.try_grant(*this))) {
    place_ = pool_.waiting_.insert(pool_.waiting_.end(), this);
    state_ = state::waiting;
  }
  if (state_ == state::waiting) granted_ = std::move(granted);
  return state_ == state::granted;
}

CUresult launch_pool::claim::grow(const driver& api) {
  constexpr CUlimit limit = CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT;
  std::size_t capacity = 0;
  CUresult result = api.context_get_limit(&capacity, limit);
  if (result == CUDA_SUCCESS && capacity < least_capacity_) {
    result = api.context_set_limit(limit, least_capacity_);
    // A refusal can leave the context with no pool at all.
    if (result != CUDA_SUCCESS) api.context_set_limit(limit, capacity);
    // The driver may adjust the value.
    if (result == CUDA_SUCCESS) result = api.context_get_limit(&capacity, limit);
  }
  if (result == CUDA_SUCCESS && capacity < slots_) result = CUDA_ERROR_OUT_OF_MEMORY;
  if (result != CUDA_SUCCESS) return result;

  std::unique_lock lock{pool_.mutex_};
  pool_.capacity_ = capacity;
  pool_.asked_ = std::max({pool_.asked_, capacity, least_capacity_});
  pool_.growing_ = must_grow_ = false;
  pool_.grant_waiting(std::move(lock));
  return CUDA_SUCCESS;
}

// The limit may only change while no tree is using the pool.
bool launch_pool::try_grant(claim& next) noexcept {
  const bool must_grow = next.slots_ > capacity_ || next.least_capacity_ > asked_;
  if (growing_ || (must_grow ? in_use_ > 0 : in_use_ + next.slots_ > capacity_)) return false;
  in_use_ += next.slots_;
  next.state_ = claim::state::granted;
  growing_ = next.must_grow_ = must_grow;
  return true;
}

void launch_pool::grant_waiting(std::unique_lock<std::mutex> lock) {
  std::vector<std::function<void()>> to_call;
  while (!waiting_.empty() && try_grant(*waiting_.front())) {
    to_call.push_back(std::move(waiting_.front()->granted_));
    waiting_.pop_front();
  }
  lock.unlock();
  for (const auto& granted : to_call) granted();
}

}  // namespace gantry::detail

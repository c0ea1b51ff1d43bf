#include "emulator/pool.hpp"

#include <algorithm>

#include "emulator/driver.hpp"

namespace gantry::emulator {

void pool::gauge::add(std::uint64_t bytes) {
  current += bytes;
  high = std::max(high, current);
}

pool::pool(CUmemoryPool handle, device& home, std::uint64_t max_bytes)
    : handle{handle},
      home{home},
      max_bytes_{max_bytes == 0 ? home.total_bytes
                                : footprint(std::min(max_bytes, home.total_bytes))} {
  accessible_from.set(home.ordinal);
}

CUdeviceptr pool::allocate(std::uint64_t size, stream& in) {
  require(size <= max_bytes_, CUDA_ERROR_OUT_OF_MEMORY);
  const std::uint64_t bytes = footprint(size);
  require(bytes <= room() || bytes <= room() + reusable_bytes(in), CUDA_ERROR_OUT_OF_MEMORY);

  const auto fresh = std::make_shared<memory_block>(memory_kind::pooled, size, home);
  fresh->source = shared_from_this();
  inherit_address(*fresh, in);
  make_room(bytes, in);
  driver().memory.add(fresh);

  used.add(bytes);
  held_ += bytes;
  if (held_ > reserved.current) {
    home.free_bytes -= held_ - reserved.current;
    reserved.add(held_ - reserved.current);
  }
  in.submit(map_command{fresh});
  return fresh->base;
}

void pool::begin_free(const std::shared_ptr<memory_block>& freed, point at) {
  used.current -= footprint(freed->size);
  pending_.push_back({freed, std::move(at)});
}

void pool::finish_free(const memory_block& freed) {
  const auto pending = std::ranges::find_if(
      pending_, [&](const pending_free& each) { return each.freed.get() == &freed; });
  if (pending != pending_.end()) settle(pending);  // Otherwise it has been reused already.
  if (destroyed_) trim(0);
}

void pool::trim(std::uint64_t keep) {
  const std::uint64_t target = std::max(keep, held_);
  if (reserved.current <= target) return;
  home.free_bytes += reserved.current - target;
  reserved.current = target;
}

void pool::destroy() {
  destroyed_ = true;
  trim(0);
}

std::uint64_t pool::room() const {
  return std::min(max_bytes_, reserved.current + home.free_bytes) - held_;
}

bool pool::can_reuse(const pending_free& pending, const stream& in) const {
  return allow_internal_dependencies || pending.at.in.get() == &in;
}

std::uint64_t pool::reusable_bytes(const stream& in) const {
  std::uint64_t bytes = 0;
  for (const pending_free& pending : pending_) {
    if (can_reuse(pending, in)) bytes += footprint(pending.freed->size);
  }
  return bytes;
}

// A stream's own free comes first anyway, so its address can be handed out again at once.
void pool::inherit_address(memory_block& fresh, const stream& in) {
  const auto match = std::ranges::find_if(pending_, [&](const pending_free& each) {
    return each.at.in.get() == &in && footprint(each.freed->size) == footprint(fresh.size);
  });
  if (match == pending_.end()) return;
  fresh.base = match->freed->base;
  match->freed->owns_address = false;
  settle(match);
}

// Takes the stream's own frees before those that it would have to wait for.
void pool::make_room(std::uint64_t bytes, stream& in) {
  while (room() < bytes) {
    auto next = std::ranges::find_if(
        pending_, [&](const pending_free& each) { return each.at.in.get() == &in; });
    if (next == pending_.end()) {
      next = pending_.begin();
      in.submit(wait_command{next->at});
    }
    settle(next);
  }
}

void pool::settle(std::vector<pending_free>::iterator pending) {
  held_ -= footprint(pending->freed->size);
  pending_.erase(pending);
}

}  // namespace gantry::emulator

#include "emulator/engine/execute/transfer.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "emulator/engine/execute/block.hpp"
#include "emulator/engine/execute/quick_transfer.hpp"

namespace gantry::emulator {
namespace {

template <u32 N>
using lanes_of = std::integral_constant<u32, N>;

template <class T>
T read(const std::byte* host) {
  T value;
  std::memcpy(&value, host, sizeof value);
  return value;
}

template <class T>
std::atomic_ref<T> atomic_at(std::byte* host) {
  return std::atomic_ref<T>{*reinterpret_cast<T*>(host)};
}

/// The addresses of one operation, taken before a result can replace its address register.
class address_row {
 public:
  address_row(block& state, const operation& op, access_kind kind, touch how, std::size_t bytes)
      : state_{state}, access_{op.space, kind, static_cast<u32>(bytes)}, offset_{op.immediate} {
    lane_register& source = state[op.sources[0]];
    const selection& active = state.lanes.active;
    if (!source.linear && active.contiguous()) update_runs(source, active);
    source_ = source;
    if (state.memory.is_observed()) note(how);
  }

  [[nodiscard]] u64 at(u32 lane) const {
    return (source_.at(lane) + offset_) & source_.value_mask();
  }
  [[nodiscard]] std::byte* locate(u32 lane) const {
    return state_.memory.locate_noted(access_, at(lane), lane);
  }

  /// The bytes that all the active lanes name, or null if they may differ or are not allowed.
  [[nodiscard]] std::byte* common_location() const {
    if (!source_.uniform()) return nullptr;
    const u64 address = at(0);
    const window found = state_.memory.find(access_, address);
    const bool allowed =
        found.holds(address, access_.bytes) && (address & (access_.bytes - 1)) == 0;
    return allowed && found.lane_stride == 0 ? found.at(address, 0) : nullptr;
  }

  /// Calls `visit(lane, count, host, host_stride)` for runs of evenly spaced lanes, which need one
  /// check each. Short runs have their count as a type, so that their loops unroll.
  template <class Visit>
  void for_each_run(Visit visit) const {
    const selection& active = state_.lanes.active;
    const address_row self = *this;  // A copy that no store can alias.
    window current = state_.memory.find(access_, at(active.begin));
    const auto try_run = [&](u32 lane, auto count, u64 stride) {
      const u64 first = self.at(lane);
      const u64 length = stride * (count - 1) + self.access_.bytes;
      if (!current.holds(first, length)) [[unlikely]] {
        current = state_.memory.find(access_, first);
        if (!current.holds(first, length)) return false;
      }
      if (((first | stride) & (self.access_.bytes - 1)) != 0) [[unlikely]]
        return false;
      visit(lane, count, current.at(first, lane), stride + current.lane_stride);
      return true;
    };
    u32 done = active.begin;
    const auto try_runs = [&](auto count, u64 stride) {
      for (const u32 end = active.end; done < end && try_run(done, count, stride);) done += count;
    };
    if (active.contiguous()) {
      if (source_.linear) {
        if (source_.stride < window_bytes) try_runs(active.count, source_.stride);
      } else if (source_.runs.length == 16) {
        try_runs(lanes_of<16>{}, source_.runs.stride);
      } else if (source_.runs.length == 8) {
        try_runs(lanes_of<8>{}, source_.runs.stride);
      }
      if (done == active.end) return;
    }
    active.for_each([&](u32 lane) {
      if (lane >= done && !try_run(lane, lanes_of<1>{}, 0))
        state_.memory.refuse(access_, at(lane), lane);
    });
  }

 private:
  /// Lanes whose bytes adjoin or repeat are noted as one range.
  [[gnu::noinline]] void note(touch how) const {
    if (access_.space != memory_space::global && access_.space != memory_space::generic) return;
    const selection& active = state_.lanes.active;
    u64 begin = at(active.begin);
    if (source_.linear && source_.stride <= access_.bytes && active.contiguous()) {
      const u64 bytes = source_.stride * (active.count - 1) + access_.bytes;
      return state_.memory.note(access_.space, how, begin, bytes);
    }
    u64 end = begin;
    active.for_each([&](u32 lane) {
      const u64 address = at(lane);
      if (address < begin || address > end) {
        state_.memory.note(access_.space, how, begin, end - begin);
        begin = end = address;
      }
      end = std::max(end, address + access_.bytes);
    });
    state_.memory.note(access_.space, how, begin, end - begin);
  }

  block& state_;
  memory_access access_;
  u64 offset_;
  lane_register source_;
};

template <class T, bool Vector>
[[gnu::noinline]] void load(block& state, const operation& op) {
  const u32 elements = Vector ? op.result_count : 1;
  const address_row addresses{state, op, access_kind::read, touch::read, elements * sizeof(T)};
  if (const std::byte* host = addresses.common_location()) {
    for (u32 e = 0; e < elements; ++e)
      state.assign(state[op.results[e]], read<T>(host + e * sizeof(T)));
    return;
  }
  std::array<cell<T>*, 4> rows{};
  for (u32 e = 0; e < elements; ++e) {
    state.open(state[op.results[e]]);
    rows[e] = static_cast<cell<T>*>(state[op.results[e]].row);
  }
  addresses.for_each_run([=](u32 lane, auto count, const std::byte* host, u64 stride) {
    for (u32 e = 0; e < elements; ++e, host += sizeof(T)) {
      cell<T>* out = rows[e] + lane;
      if (!Vector && sizeof(T) >= 4 && stride == sizeof(T)) {
        std::memcpy(out, host, count * sizeof(T));
      } else if (!Vector && stride == 0) {
        const T value = read<T>(host);
        for (std::size_t i = 0; i < count; ++i) out[i] = value;
      } else {
        for (std::size_t i = 0; i < count; ++i) out[i] = read<T>(host + i * stride);
      }
    }
  });
}

template <class T, bool Vector>
[[gnu::noinline]] void store(block& state, const operation& op) {
  const u32 elements = Vector ? op.source_count - 1 : 1;
  std::array<const cell<T>*, 4> rows{};
  for (u32 e = 0; e < elements; ++e)
    rows[e] = static_cast<const cell<T>*>(state.row_of(state[op.sources[e + 1]]));
  const address_row addresses{state, op, access_kind::write, touch::write, elements * sizeof(T)};
  addresses.for_each_run([=](u32 lane, auto count, std::byte* host, u64 stride) {
    if (!Vector && sizeof(T) >= 4 && stride == sizeof(T)) {
      std::memcpy(host, rows[0] + lane, count * sizeof(T));
      return;
    }
    for (std::size_t i = 0; i < count; ++i) {
      for (u32 e = 0; e < elements; ++e) {
        const auto value = static_cast<T>(rows[e][lane + i]);
        std::memcpy(host + i * stride + e * sizeof(T), &value, sizeof value);
      }
    }
  });
}

template <bool (*Quick)(block&, const operation&), handler General>
void quick_or_general(block& state, const operation& op) {
  if (state.memory.is_observed() || !Quick(state, op)) General(state, op);
}

template <class T>
void load_acquire(block& state, const operation& op) {
  const address_row addresses{state, op, access_kind::read, touch::poll,
                              op.result_count * sizeof(T)};
  state.stalls.note_hope();
  const auto poll = [&](std::byte* host, u32 element) {
    const T value = atomic_at<T>(host + element * sizeof(T)).load(std::memory_order_acquire);
    state.spins.observe(reinterpret_cast<std::uintptr_t>(host), value);
    return value;
  };
  if (std::byte* host = addresses.common_location()) {
    for (u32 e = 0; e < op.result_count; ++e) state.assign(state[op.results[e]], poll(host, e));
    return;
  }
  for (u32 e = 0; e < op.result_count; ++e) state.open(state[op.results[e]]);
  state.lanes.active.for_each([&](u32 lane) {
    std::byte* host = addresses.locate(lane);
    for (u32 e = 0; e < op.result_count; ++e) state[op.results[e]].set(lane, poll(host, e));
  });
}

template <class T>
void store_release(block& state, const operation& op) {
  const u32 elements = op.source_count - 1;
  const address_row addresses{state, op, access_kind::write, touch::signal, elements * sizeof(T)};
  state.lanes.active.for_each([&](u32 lane) {
    std::byte* host = addresses.locate(lane);
    for (u32 e = 0; e < elements; ++e) {
      const auto value = static_cast<T>(state[op.sources[e + 1]].at(lane));
      atomic_at<T>(host + e * sizeof(T)).store(value, std::memory_order_release);
    }
  });
}

template <class T>
void update(block& state, const operation& op) {
  const touch how = op.source_count == 3 ? touch::compare_and_swap : touch::atomic;
  const address_row addresses{state, op, access_kind::update, how, sizeof(T)};
  state.stalls.note_hope();
  if (op.result_count != 0) state.open(state[op.results[0]], op.in_place);
  state.lanes.active.for_each([&](u32 lane) {
    const std::atomic_ref<T> target = atomic_at<T>(addresses.locate(lane));
    const u64 b = state[op.sources[1]].at(lane);
    const u64 c = state[op.sources[2]].at(lane);
    T old = target.load(std::memory_order_relaxed);
    const auto next = [&] { return static_cast<T>(op.function->one(old, b, c, 0)); };
    if (op.space == memory_space::shared) {
      target.store(next(), std::memory_order_relaxed);  // No other host thread can see it.
    } else {
      while (!target.compare_exchange_weak(old, next())) continue;
    }
    if (op.result_count == 0) return;
    state.spins.observe(addresses.at(lane), old);
    state[op.results[0]].set(lane, old);
  });
}

template <class Choose>
handler by_size(u32 bytes, Choose choose) {
  if (bytes <= 2) return bytes == 1 ? choose(u8{}) : choose(u16{});
  return bytes == 4 ? choose(u32{}) : choose(u64{});
}

}  // namespace

handler load_handler(u32 element_bytes, u32 elements, ordering order) {
  if (order == ordering::weak && element_bytes == 4 && elements == 1)
    return vectorised<&quick_or_general<&quick::load<u32>, &load<u32, false>>>();
  if (order == ordering::weak && element_bytes == 8 && elements == 1)
    return vectorised<&quick_or_general<&quick::load<u64>, &load<u64, true>>>();
  return by_size(element_bytes, [&]<class T>(T) -> handler {
    if (order == ordering::acquire_release) return &load_acquire<T>;
    return &load<T, true>;
  });
}

handler store_handler(u32 element_bytes, u32 elements, ordering order) {
  if (order == ordering::weak && element_bytes == 4 && elements == 1)
    return vectorised<&quick_or_general<&quick::store<u32>, &store<u32, false>>>();
  return by_size(element_bytes, [&]<class T>(T) -> handler {
    if (order == ordering::acquire_release) return &store_release<T>;
    return &store<T, true>;
  });
}

handler atomic_handler(u32 bytes) {
  return by_size(bytes, []<class T>(T) -> handler { return &update<T>; });
}

}  // namespace gantry::emulator

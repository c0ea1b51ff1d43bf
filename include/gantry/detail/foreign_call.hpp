#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <gantry/detail/arguments.hpp>
#include <gantry/error.hpp>

struct CUstream_st;

namespace gantry::detail {

/// A user's function that enqueues work on a stream.
class foreign_call : public counted {
 public:
  virtual void invoke(CUstream_st* stream, const relocations& moved) = 0;
  /// The buffers and pinned arrays among its arguments.
  [[nodiscard]] virtual std::vector<binding> arrays() const = 0;
  /// Lets go of those. Returns whether destroying the rest would run any code of the user's.
  virtual bool drop_arrays() noexcept = 0;
};

/// How often a function may be run: a captured one's arguments must last.
enum class runs : bool { once, many_times };

/// What the function receives for a stored argument.
template <runs Times, class Arg>
decltype(auto) lend(Arg& arg, [[maybe_unused]] const relocations& moved) {
  if constexpr (device_array<Arg>) {
    const region part = access::state(arg);
    const std::uint64_t start = part.block ? moved[*part.block].address.load() : 0;
    return reinterpret_cast<typename array_element<Arg>::type*>(start + part.offset);
  } else if constexpr (Times == runs::once) {
    return std::move(arg);
  } else {
    return std::as_const(arg);
  }
}

template <class F, runs Times, class... Args>
concept callable_on_stream =
    std::is_invocable_v<F&, CUstream_st*, decltype(lend<Times>(std::declval<Args&>(), {}))...>;

template <class Status>
void check_call_status(Status status) {
  static_assert(std::is_integral_v<Status> || std::is_enum_v<Status>,
                "a function given to job::call returns nothing, a bool or a status code");
  if constexpr (std::is_same_v<Status, bool>) {
    if (!status) throw error{errc::call_failed, "the function given to job::call returned false"};
  } else if (status != Status{}) {
    throw error{errc::call_failed, "the function given to job::call returned status " +
                                       std::to_string(static_cast<long long>(status))};
  }
}

template <runs Times, class F, class... Args>
class bound_call final : public foreign_call {
 public:
  explicit bound_call(F function, Args... args)
      : function_(std::move(function)), args_(std::move(args)...) {}

 private:
  void invoke(CUstream_st* stream, const relocations& moved) override {
    const std::scoped_lock lock{mutex_};  // Jobs that replay one graph share its functions.
    const auto call = [&](Args&... args) {
      return std::invoke(function_, stream, lend<Times>(args, moved)...);
    };
    if constexpr (std::is_void_v<decltype(std::apply(call, args_))>) {
      std::apply(call, args_);
    } else {
      check_call_status(std::apply(call, args_));
    }
  }

  [[nodiscard]] std::vector<binding> arrays() const override {
    std::vector<binding> found;
    [[maybe_unused]] const auto note = [&]<class Arg>([[maybe_unused]] const Arg& arg) {
      if constexpr (device_array<Arg>) {
        if (memory* block = access::state(arg).block.get()) found.push_back({block, 0});
      }
    };
    std::apply([&](const Args&... args) { (note(args), ...); }, args_);
    return found;
  }

  bool drop_arrays() noexcept override {
    [[maybe_unused]] const auto drop = []<class Arg>([[maybe_unused]] Arg& arg) {
      if constexpr (device_array<Arg>) arg = {};
    };
    std::apply([&](Args&... args) { (drop(args), ...); }, args_);
    return !(std::is_trivially_destructible_v<F> && ... &&
             (device_array<Args> || std::is_trivially_destructible_v<Args>));
  }

  std::mutex mutex_;
  F function_;
  std::tuple<Args...> args_;
};

}  // namespace gantry::detail

#pragma once

#include <ranges>
#include <source_location>
#include <tuple>

#include <gantry/job.hpp>

namespace gantry {

/// Launches `code` once for each tuple in `launches`, in order. A tuple holds what job::launch
/// takes after the kernel: a shape, then the arguments. The batch is one operation, of at most
/// 65,536 launches, and runs as a cached graph. Throws as job::launch does, and then queues none.
template <class Signature, std::ranges::input_range Launches>
future<> launch_batch(job& work, const kernel<Signature>& code, Launches&& launches,
                      std::source_location site = std::source_location::current()) {
  const auto launch_all = [&] {
    for (const auto& each : launches) {
      std::apply([&](const auto&... parts) { work.launch(code, parts...); }, each);
    }
  };
  return work.repeat(launch_all, site);
}

/// As the other launch_batch, with one shape for all, so that a tuple holds only arguments.
template <class Signature, std::ranges::input_range Arguments, detail::launch_form Form = shape>
future<> launch_batch(job& work, const kernel<Signature>& code, const Form& form,
                      Arguments&& argument_sets,
                      std::source_location site = std::source_location::current()) {
  const auto launch_all = [&] {
    for (const auto& each : argument_sets) {
      std::apply([&](const auto&... args) { work.launch(code, form, args...); }, each);
    }
  };
  return work.repeat(launch_all, site);
}

}  // namespace gantry

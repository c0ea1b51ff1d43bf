// Declaring the device lost.

#include <set>

#include "runtime/operations/issue.hpp"
#include "runtime/scheduler/scheduler.hpp"

namespace gantry::detail {

failure_ptr scheduler::declare_fault(CUresult result, const batch& unsealed) {
  if (failure_ptr loss = device.loss()) return loss;
  // The driver does not say whose fault it was, so the message names the suspects.
  constexpr std::size_t most_named = 8;
  std::set<std::string> suspects;
  const auto note = [&](const batch& work) {
    const operation* op = work.first;
    for (unsigned i = 0; i < work.count && suspects.size() < most_named; ++i, op = op->next) {
      if (std::holds_alternative<ops::launch>(op->body) || work.awaits_verdict)
        suspects.insert(describe(*op));
      const auto* replay = std::get_if<ops::replay>(&op->body);
      if (!replay) continue;
      for (const step& each : replay->graph->steps) {
        if (each.op && suspects.size() < most_named)
          suspects.insert(describe(*each.op) + ", while " + describe(*op));
      }
    }
  };
  note(unsealed);
  for (const auto& each : lanes_) {
    while (!each->try_begin_reaping()) std::this_thread::yield();
    each->for_each_batch(note);
    each->end_reaping();
  }
  std::string circumstances = suspects.empty() ? "with no kernel of this executor in flight" : "";
  for (const std::string& suspect : suspects) {
    circumstances += (circumstances.empty() ? "after " : ", or ") + suspect;
  }
  // Before any waiter hears of it, since that may well end the process.
  telemetry.note_fault(fmt::format("device {} is lost to {}, {}", device.properties.ordinal,
                                   describe(device.api, result), circumstances));
  return device.declare_lost(result, circumstances);
}

}  // namespace gantry::detail

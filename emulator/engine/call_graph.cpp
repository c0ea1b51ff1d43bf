#include "emulator/engine/call_graph.hpp"

#include <algorithm>
#include <numeric>

namespace gantry::emulator {

template <class Enter>
std::set<u32> call_graph::walk(u32 start, Enter enter) const {
  std::set<u32> seen{start};
  for (std::vector<u32> pending{start}; !pending.empty();) {
    const u32 caller = pending.back();
    pending.pop_back();
    for (const u32 callee : callees_[caller]) {
      if (enter(summaries_[callee]) && seen.insert(callee).second) pending.push_back(callee);
    }
  }
  seen.erase(static_cast<u32>(functions_.size()));
  return seen;
}

template <class Mark>
void call_graph::spread(u32 start, Mark mark) {
  for (std::vector<u32> pending{start}; !pending.empty();) {
    const u32 next = pending.back();
    pending.pop_back();
    if (mark(summaries_[next]))
      pending.insert(pending.end(), callers_[next].begin(), callers_[next].end());
  }
}

call_graph::call_graph(std::span<const decoded_function> functions,
                       const std::vector<u32>& address_taken)
    : functions_{functions},
      callees_(functions.size() + 1),
      callers_(functions.size() + 1),
      summaries_(functions.size() + 1) {
  const auto pointer = static_cast<u32>(functions.size());
  const auto link = [&](u32 caller, u32 callee) {
    if (callee != pointer && functions[callee].code.is_kernel) return;
    callees_[caller].push_back(callee);
    callers_[callee].push_back(caller);
  };
  for (const u32 callee : address_taken) link(pointer, callee);
  for (u32 caller = 0; caller < pointer; ++caller) {
    for (const u32 callee : functions[caller].callees) link(caller, callee);
    if (functions[caller].calls_indirectly) link(caller, pointer);
  }

  // The largest estimate first, so that each summary's changes once.
  std::vector<u32> order(functions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater{}, [&](u32 i) { return functions[i].register_estimate; });
  for (const u32 index : order) {
    const decoded_function& own = functions[index];
    const auto raise = [&]<class T>(T summary::* field, T value) {
      spread(index, [&](summary& reaching) {
        if (reaching.*field >= value) return false;
        reaching.*field = value;
        return true;
      });
    };
    raise(&summary::registers, own.register_estimate);
    raise(&summary::uses_system_shared, own.uses_system_shared);
    raise(&summary::uses_device_runtime, own.code.uses_device_runtime);
    raise(&summary::uses_heap, own.uses_heap);
    raise(&summary::uses_printf, own.uses_printf);
    raise(&summary::has_shared_variables, !own.shared_variables.empty());
    raise(&summary::calls_indirectly, own.calls_indirectly);
  }
}

std::set<u32> call_graph::shared_variables(u32 kernel) const {
  std::set<u32> variables;
  for (const u32 index : walk(kernel, [](const summary& s) { return s.has_shared_variables; })) {
    const std::vector<u32>& own = functions_[index].shared_variables;
    variables.insert(own.begin(), own.end());
  }
  return variables;
}

std::set<u32> call_graph::reachable(u32 kernel) const {
  return walk(kernel, [](const summary&) { return true; });
}

}  // namespace gantry::emulator

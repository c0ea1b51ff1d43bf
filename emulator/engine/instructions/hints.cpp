// Fences, and instructions that only guide a GPU's caches or scheduler.

#include <atomic>

#include "emulator/engine/instructions/accesses.hpp"

namespace gantry::emulator {
namespace {

void fence(block& /*state*/, const operation& /*op*/) {
  // An update and not a std::atomic_thread_fence, which ThreadSanitizer does not follow.
  static std::atomic<u32> fences;
  fences.fetch_add(1);
}

void lower_fence(builder& out, instruction_reader& in) {
  take_ordering(in);
  in.take_any({"gl", "mbarrier_init"});
  in.take_any({"sync_restrict::shared::cta", "sync_restrict::shared::cluster"});
  if (in.take("proxy")) {
    if (in.take_any({"alias", "async", "async::generic"}).empty()) in.unsupported();
    take_space(in);
  }
  in.require_no_operands();
  out.emit(fence, {}, {});
}

/// Its address must still name something.
void lower_cache_hint(builder& out, instruction_reader& in) {
  in.take_any({"L1", "L2"});
  take_cache_hints(in);
  out.address(in.operands(in.opcode().starts_with("prefetch") ? 1 : 2)[0], take_space(in));
}

/// A policy is opaque, and nothing here reads one.
void lower_create_policy(builder& out, instruction_reader& in) {
  if (in.take_any({"fractional", "range", "cvt"}).empty() || !in.take("b64")) in.unsupported();
  in.take_any({"global", "L2"});
  for (int priority = 0; priority < 2; ++priority)
    in.take_any({"L2::evict_last", "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged"});
  out.apply(out.destination(in.operands(1, 4)[0], width::wide), "mov.b64", {slot::zero});
}

}  // namespace

void add_hint_instructions(instruction_table& t) {
  t.add("fence", lower_fence);
  t.add("membar", lower_fence);
  for (const char* opcode : {"prefetch", "prefetchu", "applypriority", "discard"})
    t.add(opcode, lower_cache_hint);
  t.add("createpolicy", lower_create_policy);
  // A grid never starts here before those that it depends on have ended.
  t.add("griddepcontrol", [](builder& /*out*/, instruction_reader& in) {
    if (in.take_any({"launch_dependents", "wait"}).empty()) in.unsupported();
    in.require_no_operands();
  });
  t.add("setmaxnreg", [](builder& out, instruction_reader& in) {
    if (in.take_any({"inc", "dec"}).empty() || !in.take("sync") || !in.take("aligned") ||
        !in.take("u32"))
      in.unsupported();
    static_cast<void>(out.literal(in.operands(1)[0]));
  });
  t.add("pmevent", [](builder& out, instruction_reader& in) {
    in.take("mask");
    static_cast<void>(out.literal(in.operands(1)[0]));
  });
}

}  // namespace gantry::emulator

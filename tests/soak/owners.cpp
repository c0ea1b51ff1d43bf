#include "tests/soak/soak.hpp"

namespace gantry::soak {
namespace {

/// The stream itself says when the work has ended, so the runtime's word is not taken for it.
struct witness {
  std::atomic<bool> enqueued = false, ended = false, owner_destroyed = false;
};

class watched_owner {
 public:
  watched_owner(site& shared, std::shared_ptr<witness> seen)
      : site_{shared}, seen_{std::move(seen)} {
    ++site_.held;
  }
  watched_owner(const watched_owner&) = delete;
  watched_owner& operator=(const watched_owner&) = delete;
  ~watched_owner() {
    if (seen_->owner_destroyed.exchange(true)) fail("a held owner was destroyed twice");
    if (seen_->enqueued && !seen_->ended) fail("a held owner died with its work on the device");
    ++site_.released;
  }

 private:
  site& site_;
  std::shared_ptr<witness> seen_;
};

}  // namespace

future<> hold_owner(site& shared, job& work) {
  const auto seen = std::make_shared<witness>();
  future<> used = work.call([&shared, seen](CUstream stream) {
    seen->enqueued = true;
    if (seen->owner_destroyed) fail("a held owner died before its work was issued");
    const auto end = [](void* whose) { static_cast<witness*>(whose)->ended = true; };
    if (shared.call_back(stream, end, seen.get()) != CUDA_SUCCESS) fail("cuLaunchHostFunc failed");
  });
  work.hold(std::make_shared<watched_owner>(shared, seen));
  return used;
}

}  // namespace gantry::soak

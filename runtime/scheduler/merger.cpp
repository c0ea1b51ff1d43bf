#include "runtime/scheduler/merger.hpp"

#include "runtime/graph/hash.hpp"
#include "runtime/resources/kernel_state.hpp"
#include "runtime/scheduler/pacing.hpp"
#include "runtime/scheduler/spin.hpp"

namespace gantry::detail {
namespace {

/// Zero, which no kernel has, for any other operation.
std::uint32_t kernel_of(const operation& op) noexcept {
  const auto* launch = std::get_if<ops::launch>(&op.body);
  return launch ? launch->kernel->serial : 0;
}

launch_token token_of(operation& launch) noexcept {
  const std::uint32_t kernel = kernel_of(launch);
  return {kernel, static_cast<std::uint32_t>(mix(kernel, launch.bytes()))};
}

}  // namespace

void merger::serve(const job_state& job) noexcept {
  job_serial = job.serial;
  matched_through_ = plain_through_ = waited_at_ = head_at_ = 0;
}

bool merger::gather(const job_state& job, operation& head, std::size_t most, bool may_wait) {
  if (head.at <= plain_through_) return false;
  if (head.at > matched_through_ && !match(job, head, may_wait)) return false;
  const std::size_t piece = std::min(most, matched_through_ - head.at + 1);
  if (head.at != matched_from_) gathered_.assign(1, &head);
  while (gathered_.size() < piece) extend(false);
  gathered_.resize(piece);
  return true;
}

bool merger::match(const job_state& job, operation& head, bool may_wait) {
  head_ = token_of(head);
  head_at_ = head.at;
  finder_.expect(head_);
  gathered_.clear();
  return finder_.find(head_.kernel, [&](std::span<const std::uint32_t> kernels) {
    if (gathered_.empty()) gathered_.push_back(&head);
    // A future may be in the way. The newest operation's is usually about to be dropped.
    const position last = head.at + kernels.size() - 1;
    const position queued = job.submitted.load(std::memory_order_acquire);
    if (queued > last && job.next_observed(head.at, last) < last) return false;
    for (std::size_t i = 1; i < kernels.size(); ++i) {
      if (i == gathered_.size() && !extend(may_wait)) return false;
      if (kernel_of(*gathered_[i]) != kernels[i]) return false;
    }
    if (job.next_observed(head.at, last) < last) return false;
    matched_from_ = head.at;
    matched_through_ = last;
    return true;
  });
}

bool merger::extend(bool may_wait) {
  const operation& last = *gathered_.back();
  operation* next = last.next.load(std::memory_order_acquire);
  if (!next && may_wait && std::exchange(waited_at_, last.at) != last.at) {
    const auto end = std::chrono::steady_clock::now() + pacing::merge_wait;
    do {
      cpu_relax();
      next = last.next.load(std::memory_order_acquire);
    } while (!next && std::chrono::steady_clock::now() < end);
  }
  if (next) gathered_.push_back(next);
  return next != nullptr;
}

void merger::note(operation& op) {
  if (kernel_of(op) == 0) return finder_.cut();
  finder_.observe(op.at == head_at_ ? head_ : token_of(op));
}

}  // namespace gantry::detail

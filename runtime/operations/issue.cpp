#include "runtime/operations/issue.hpp"

#include <algorithm>

#include <gantry/detail/foreign_call.hpp>

#include "runtime/resources/event.hpp"
#include "runtime/resources/kernel_state.hpp"
#include "runtime/resources/memory_pool.hpp"

namespace gantry::detail {
namespace {

CUdeviceptr start_of(const memory* block, std::size_t offset) noexcept {
  return block->address.load(std::memory_order_acquire) + offset;
}

CUdeviceptr start_of(const region& part) noexcept {
  return start_of(part.block, part.offset);
}

template <class Word>
Word word_at(std::span<const std::byte> bytes, std::size_t offset) noexcept {
  Word word;
  std::memcpy(&word, &bytes[offset], sizeof word);
  return word;
}

/// Whether `value` is its first `size` bytes over and over.
bool repeats(std::span<const std::byte> value, std::size_t size) noexcept {
  return value.size() % size == 0 &&
         std::ranges::equal(value.subspan(size), value.first(value.size() - size));
}

struct issuer {
  operation& op;
  const issue_target& target;
  const driver& api = target.device.api;

  CUresult operator()(ops::nothing) const { return CUDA_SUCCESS; }
  CUresult operator()(ops::after) const { return CUDA_SUCCESS; }

  CUresult operator()(ops::launch& launch) const {
    return issue_launch(launch, op, api, target.stream);
  }

  CUresult operator()(const ops::allocate& allocate) const {
    return allocate.block->bind(target.stream);
  }

  CUresult operator()(const ops::copy& copy) const {
    const CUdeviceptr from = start_of(copy.from, copy.from_offset);
    const CUdeviceptr to = start_of(copy.to);
    if (copy.from->where == memory::place::host) {
      return api.copy_to_device(to, reinterpret_cast<void*>(from), copy.to.bytes, target.stream);
    }
    if (copy.to.block->where == memory::place::host) {
      return api.copy_to_host(reinterpret_cast<void*>(to), from, copy.to.bytes, target.stream);
    }
    const device_state& source = copy.from->owner;
    const device_state& destination = copy.to.block->owner;
    if (&source == &destination) return api.copy_on_device(to, from, copy.to.bytes, target.stream);
    return api.copy_peer(to, destination.context(), from, source.context(), copy.to.bytes,
                         target.stream);
  }

  CUresult operator()(const ops::upload& upload) const {
    std::byte* staged = target.staging.take(upload.to.bytes);
    if (!staged) return staging_is_full;
    std::memcpy(staged, upload.from ? upload.from : op.bytes().data(), upload.to.bytes);
    return api.copy_to_device(start_of(upload.to), staged, upload.to.bytes, target.stream);
  }

  CUresult operator()(ops::download& download) const {
    std::byte* staged = target.staging.take(download.from.bytes);
    if (!staged) return staging_is_full;
    const CUresult result =
        api.copy_to_host(staged, start_of(download.from), download.from.bytes, target.stream);
    if (result == CUDA_SUCCESS) download.staged = staged;
    return result;
  }

  CUresult operator()(const ops::fill& fill) const {
    const std::span<const std::byte> value = op.bytes();
    const CUdeviceptr to = start_of(fill.to);
    const std::size_t bytes = fill.to.bytes;
    if (repeats(value, 1)) {
      return api.fill_8(to, word_at<unsigned char>(value, 0), bytes, target.stream);
    }
    if (to % 4 == 0 && repeats(value, 4)) {
      return api.fill_32(to, word_at<unsigned>(value, 0), bytes / 4, target.stream);
    }
    if (to % 2 == 0 && repeats(value, 2)) {
      return api.fill_16(to, word_at<unsigned short>(value, 0), bytes / 2, target.stream);
    }
    // The driver fills with at most four bytes, so a wider value goes in one column at a time.
    const std::size_t pitch = value.size();
    const std::size_t step = to % 4 == 0 && pitch % 4 == 0 ? 4 : 1;
    for (std::size_t column = 0; column < pitch; column += step) {
      const CUresult result =
          step == 4 ? api.fill_strided_32(to + column, pitch, word_at<unsigned>(value, column), 1,
                                          bytes / pitch, target.stream)
                    : api.fill_strided_8(to + column, pitch, word_at<unsigned char>(value, column),
                                         1, bytes / pitch, target.stream);
      if (result != CUDA_SUCCESS) return result;
    }
    return CUDA_SUCCESS;
  }

  CUresult operator()(const ops::call& call) const {
    // The function may switch devices, as cudaSetDevice does. That only changes this scope's entry.
    const context_scope scope{api, target.device.context()};
    if (scope.status() == CUDA_SUCCESS) call.function->invoke(target.stream);
    return scope.status();
  }

  CUresult operator()(const ops::await_event& await) const {
    return api.stream_wait_event(target.stream, await.recorded->handle(), 0);
  }

  CUresult operator()(const ops::hand_over& hand) const {
    if (const CUresult result = hand.signal->record(target.stream)) return result;
    return api.stream_wait_event(hand.stream, hand.signal->handle(), 0);
  }
};

struct describer {
  std::string operator()(ops::nothing) const { return "an empty operation"; }
  std::string operator()(const ops::launch& launch) const {
    return "launching kernel " + in_quotes(launch.kernel->name);
  }
  std::string operator()(const ops::allocate& allocate) const {
    const memory_pool& pool = *allocate.block->pool;
    return fmt::format("allocating {} bytes (with {} of the executor's limit of {} in use)",
                       allocate.block->bytes, pool.in_use(), pool.limit());
  }
  std::string operator()(const ops::copy& copy) const {
    return fmt::format("copying {} bytes", copy.to.bytes);
  }
  std::string operator()(const ops::upload&) const { return "uploading"; }
  std::string operator()(const ops::download&) const { return "downloading"; }
  std::string operator()(const ops::fill& fill) const {
    return fmt::format("filling {} bytes", fill.to.bytes);
  }
  std::string operator()(ops::call) const { return "running a function given to job::call"; }
  std::string operator()(ops::after) const { return "waiting for another job"; }
  std::string operator()(ops::await_event) const { return "waiting for a foreign stream"; }
  std::string operator()(ops::hand_over) const { return "handing over to a foreign stream"; }
};

}  // namespace

void bind_arguments(ops::launch& launch, operation& op) noexcept {
  const std::span<std::byte> arguments = op.bytes();
  for (const use& each : op.uses()) {
    if (each.place == binding::bound) continue;
    const CUdeviceptr pointer =
        start_of(static_cast<memory*>(each.object), word_at<std::size_t>(arguments, each.place));
    std::memcpy(&arguments[each.place], &pointer, sizeof pointer);
  }
  launch.binds_late = false;
}

CUresult issue(operation& op, const issue_target& target) {
  return std::visit(issuer{op, target}, op.body);
}

bool is_quick(const operation& op) noexcept {
  constexpr std::size_t small_copy = 64 << 10;
  if (const auto* upload = std::get_if<ops::upload>(&op.body))
    return upload->to.bytes <= small_copy;
  if (const auto* download = std::get_if<ops::download>(&op.body)) {
    return download->from.bytes <= small_copy;
  }
  // A pool that has to grow can take milliseconds.
  return !std::holds_alternative<ops::allocate>(op.body) &&
         !std::holds_alternative<ops::call>(op.body);
}

std::string describe(const operation& op) {
  const std::string action = std::visit(describer{}, op.body);
  return op.site.line() == 0 ? action : action + " at " + describe(op.site);
}

}  // namespace gantry::detail

#include <gantry/ptx/builder/threads.hpp>

#include <gantry/ptx/builder/flow.hpp>
#include <gantry/ptx/builder/memory.hpp>

#include "ptx/builder/body_writer.hpp"

namespace gantry::ptx {
namespace detail {
namespace {

value<unsigned> special_word(std::string name) {
  return access::make<value<unsigned>>(
      body_writer::current().add_giving(type::u32, "mov.u32", {named(std::move(name))}));
}

value<unsigned> special_along(const char* name, axis along) {
  return special_word(name + std::string{'.', "xyz"[static_cast<unsigned>(along) % 3]});
}

value<bool> is_origin(value<unsigned> (*index)(axis)) {
  const value<unsigned> x = index(axis::x);
  const value<unsigned> y = index(axis::y);
  return (x | y | index(axis::z)) == 0U;
}

term ask_warp(type result, const char* mnemonic, const value<bool>& condition,
              const value<unsigned>& lanes) {
  body_writer& body = body_writer::current();
  return body.add_giving(result, mnemonic,
                         {body.use(term_of(condition)), body.use(term_of(lanes))});
}

}  // namespace

term shuffle(std::string_view mode, term value, term lane, term mask) {
  if (bytes_of(value.of) == 8) {
    const term low = shuffle(mode, unpack(type::u32, value, false), lane, mask);
    return pack(value.of, low, shuffle(mode, unpack(type::u32, value, true), lane, mask));
  }
  body_writer& body = body_writer::current();
  const std::uint64_t last_lane = mode == "up" ? 0 : 31;
  return body.add_giving(
      value.of, "shfl.sync." + std::string{mode} + ".b32",
      {body.in_register(value), body.use(lane), literal(last_lane), body.use(mask)});
}

}  // namespace detail

value<unsigned> thread_index(axis along) {
  return detail::special_along("%tid", along);
}

value<unsigned> block_index(axis along) {
  return detail::special_along("%ctaid", along);
}

value<unsigned> block_size(axis along) {
  return detail::special_along("%ntid", along);
}

value<unsigned> grid_size(axis along) {
  return detail::special_along("%nctaid", along);
}

value<unsigned> lane_index() {
  return detail::special_word("%laneid");
}

value<unsigned> dynamic_shared_bytes() {
  return detail::special_word("%dynamic_smem_size");
}

value<unsigned> cluster_rank() {
  return detail::special_word("%cluster_ctarank");
}

value<unsigned> cluster_size() {
  return detail::special_word("%cluster_nctarank");
}

value<std::uint64_t> clock() {
  return detail::access::make<value<std::uint64_t>>(detail::body_writer::current().add_giving(
      detail::type::u64, "mov.u64", {detail::named("%clock64")}));
}

value<bool> is_first_thread() {
  const value<bool> in_first_block = detail::is_origin(block_index);
  return in_first_block && detail::is_origin(thread_index);
}

// Not .aligned: threads may come to it from different branches.
void barrier() {
  detail::perform("barrier.sync", {detail::constant(0U)});
}

void cluster_barrier() {
  detail::perform("barrier.cluster.arrive");
  detail::perform("barrier.cluster.wait");
}

// The blocks' additions come to 2^31, so the top bit flips with the last one and the rest is zero.
void grid_barrier(const pointer<unsigned>& word) {
  constexpr unsigned top_bit = 0x8000'0000;
  barrier();
  if_(detail::is_origin(thread_index), [&] {
    var<unsigned> others{grid_size(axis::x)};
    others *= grid_size(axis::y);
    others *= grid_size(axis::z);
    others -= 1U;
    const value<bool> first = detail::is_origin(block_index);
    fence();
    const value<unsigned> before = atomic_add(word, select(first, top_bit - others, 1U));
    while_([&] { return ((load_volatile(word) ^ before) & top_bit) == 0U; }, [] {});
    fence();
  });
  barrier();
}

void warp_barrier(value<unsigned> lanes) {
  detail::perform("bar.warp.sync", {term_of(lanes)});
}

value<bool> vote_any(value<bool> condition, value<unsigned> lanes) {
  return detail::access::make<value<bool>>(
      detail::ask_warp(detail::type::pred, "vote.sync.any.pred", condition, lanes));
}

value<bool> vote_all(value<bool> condition, value<unsigned> lanes) {
  return detail::access::make<value<bool>>(
      detail::ask_warp(detail::type::pred, "vote.sync.all.pred", condition, lanes));
}

value<unsigned> ballot(value<bool> condition, value<unsigned> lanes) {
  return detail::access::make<value<unsigned>>(
      detail::ask_warp(detail::type::u32, "vote.sync.ballot.b32", condition, lanes));
}

}  // namespace gantry::ptx

#include "ptx/validate/memory_use.hpp"

#include <algorithm>
#include <unordered_set>

namespace gantry::ptx {
namespace {

constexpr std::uint64_t portable_shared_bytes = std::uint64_t{48} << 10;
constexpr std::uint64_t max_constant_bytes = std::uint64_t{64} << 10;
constexpr std::uint64_t small_shared_bytes = std::uint64_t{99} << 10;
constexpr std::uint64_t large_shared_bytes = std::uint64_t{227} << 10;

// Many kernels over one deep graph of calls would otherwise cost their product.
constexpr std::size_t max_steps = 2'000'000;

// Only the targets of one architecture may go past 48 KiB without asking at the launch.
constexpr std::string_view with_large_shared = "90a,100a,103a,110a";
constexpr std::string_view with_small_shared = "90a,100a,103a,110a,120a,121a";

std::uint64_t shared_limit(const target& judged) {
  if (need{with_large_shared}.admits(judged)) return large_shared_bytes;
  return need{with_small_shared}.admits(judged) ? small_shared_bytes : portable_shared_bytes;
}

/// Saturates far above any limit.
void add_bytes(std::uint64_t& total, const variable& declared) {
  constexpr std::uint64_t ceiling = std::uint64_t{1} << 62;
  if (declared.linkage == linkage::external) return;
  total = std::min(total + std::min(declared.size(), ceiling), ceiling);
}

std::uint64_t shared_bytes(std::vector<std::string_view> pending, const use_graph& uses,
                           std::size_t& steps) {
  std::uint64_t total = 0;
  std::unordered_set<std::string_view> reached{pending.begin(), pending.end()};
  std::unordered_set<const variable*> counted;
  while (!pending.empty()) {
    const auto found = uses.find(pending.back());
    pending.pop_back();
    if (found == uses.end()) continue;
    steps += found->second.size();
    for (const symbol& used : found->second) {
      if (const auto* callee = used.as<function>()) {
        if (reached.insert(callee->name).second) pending.emplace_back(callee->name);
      } else if (counted.insert(used.as<variable>()).second) {
        add_bytes(total, *used.as<variable>());
      }
    }
  }
  return total;
}

void check_constant_memory(const unit& source, findings& out) {
  std::uint64_t total = 0;
  for (const item& entry : source.items) {
    const auto* declared = std::get_if<variable>(&entry);
    if (declared == nullptr || declared->space != state_space::constant) continue;
    add_bytes(total, *declared);
    if (total <= max_constant_bytes) continue;
    out.error(declared->where,
              {declared->name, " brings constant memory to ", std::to_string(total),
               " bytes, and the limit is ", std::to_string(max_constant_bytes)});
    return;
  }
}

}  // namespace

void check_memory_use(const unit& source, const use_graph& uses, findings& out) {
  check_constant_memory(source, out);
  const std::vector<const function*> kernels = source.kernels();
  std::vector<std::string_view> names;
  names.reserve(kernels.size());
  for (const function* kernel : kernels) names.emplace_back(kernel->name);
  std::size_t steps = 0;
  // If all the kernels together fit, none needs a walk of its own.
  if (shared_bytes(std::move(names), uses, steps) <= portable_shared_bytes) return;
  const std::uint64_t limit = shared_limit(out.judged());
  for (const function* kernel : kernels) {
    if (steps > max_steps) {
      return out.add(severity::warning, kernel->where,
                     "the call graph is too large to add up shared memory from this kernel on");
    }
    const std::uint64_t bytes = shared_bytes({kernel->name}, uses, steps);
    if (bytes > portable_shared_bytes && bytes <= large_shared_bytes) {
      out.note(need{bytes > small_shared_bytes ? with_large_shared : with_small_shared});
    }
    if (bytes <= limit) continue;
    out.error(kernel->where, {kernel->name, " uses ", std::to_string(bytes),
                              " bytes of static shared memory, and the limit on ",
                              out.judged().name, " is ", std::to_string(limit)});
  }
}

}  // namespace gantry::ptx

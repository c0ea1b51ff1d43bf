#include "tests/interleavings/explorer/report.hpp"

#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <unordered_map>

#include "tests/interleavings/explorer/actor.hpp"
#include "tests/interleavings/explorer/model.hpp"

namespace gantry::interleavings {
namespace {

/// Return addresses, innermost first, and then nulls.
using call_stack = std::array<const void*, 16>;

struct noted_step {
  int thread;
  const char* what;
  const void* object;
  call_stack callers;
};

std::vector<noted_step> steps;
bool has_damaged = false;

call_stack callers() {
  struct frame {
    const frame* outer;
    const void* return_address;
  };
  call_stack found{};
  const auto* at = static_cast<const frame*>(__builtin_frame_address(0));
  for (const void*& each : found) {
    each = at->return_address;
    if (at->outer <= at || at->outer >= stack_top) break;
    at = at->outer;
  }
  return found;
}

/// "gantry::detail::sleeper::wake", or nothing unless it is a function of Gantry's with linkage.
std::string look_up(const void* address) {
  Dl_info symbol{};
  if (!dladdr(address, &symbol) || !symbol.dli_sname) return {};
  const std::string_view mangled = symbol.dli_sname;
  if (!mangled.starts_with("_ZN6gantry") && !mangled.starts_with("_ZNK6gantry")) return {};
  char* const signature = abi::__cxa_demangle(symbol.dli_sname, nullptr, nullptr, nullptr);
  if (!signature) return {};
  std::string name;
  int depth = 0;
  for (const char* c = signature; *c && (depth > 0 || *c != '('); ++c) {
    depth += *c == '<';
    if (depth == 0) name += *c;
    depth -= *c == '>';
  }
  std::free(signature);
  return name.find("interleavings::") == std::string::npos ? name : "";
}

const std::string& function_at(const void* address) {
  static std::unordered_map<const void*, std::string> known;
  const auto found = known.find(address);
  return found != known.end() ? found->second : known[address] = look_up(address);
}

void print(const noted_step& step) {
  std::printf("  thread %d: %-8s %14p", step.thread, step.what, step.object);
  int shown = 0;
  for (const void* each : step.callers) {
    const std::string& name = function_at(each);
    if (name.empty()) continue;
    std::printf("%s%s", shown == 0 ? " in " : " < ", name.c_str() + name.rfind("::") + 2);
    if (++shown == 4) break;
  }
  std::printf("\n");
}

[[noreturn]] void end_with(verdict outcome) {
  std::fflush(stdout);
  std::_Exit(static_cast<int>(outcome));
}

}  // namespace

bool is_damaged(damage kind) {
  if (!planted || planted->kind != kind) return false;
  const call_stack stack = callers();
  const auto* innermost =
      std::ranges::find_if(stack, [](const void* each) { return !function_at(each).empty(); });
  const auto is_under = [](const void* each) {
    return function_at(each).ends_with(planted->under);
  };
  const bool here = innermost != stack.end() && function_at(*innermost).ends_with(planted->in) &&
                    (!planted->under || std::ranges::any_of(stack, is_under));
  has_damaged |= here;
  return here;
}

void forget_steps() {
  steps.clear();
}

void note_step(const char* what, const void* object) {
  steps.push_back({model::current_thread(), what, object, callers()});
}

void report_success(unsigned long runs) {
  if (planted && !has_damaged) report_misuse("the bug has no place: no such function does that");
  std::printf("all %lu runs pass\n", runs);
  end_with(verdict::passed);
}

void report_failure(const char* why) {
  acting = actor::explorer;
  std::printf("%s\n", why);
  constexpr std::size_t most_shown = 400;
  if (!planted)
    std::ranges::for_each(std::span{steps}.last(std::min(steps.size(), most_shown)), print);
  end_with(verdict::failed);
}

void report_misuse(const char* why) {
  std::printf("%s\n", why);
  end_with(verdict::misused);
}

}  // namespace gantry::interleavings

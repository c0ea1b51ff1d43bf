#include "tests/interleavings/explorer/search.hpp"

#include <sys/single_threaded.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>

#include "tests/interleavings/explorer/actor.hpp"
#include "tests/interleavings/explorer/report.hpp"

namespace gantry::interleavings {
namespace {

constexpr std::array damage_names{"relaxed", "split", "unread", "unwritten", "unlocked"};

/// A frame of its own, so that the set-up's locals are known to lie below it.
[[noreturn, gnu::noinline]] void search(const check& which, unsigned deeper) {
  this_search = {which.bound + deeper, __builtin_frame_address(0)};
  __libc_single_threaded = 0;  // Or shared_ptr would count without atomics.
  acting = actor::set_up;
  which.set_up();
  report_misuse("the set-up explores nothing");
}

bool ends_as_it_should(const check& which, const planted_bug* bug, unsigned deeper) {
  if (bug) {
    std::printf("  with %s %s: ", bug->in, damage_names[static_cast<std::size_t>(bug->kind)]);
  } else {
    std::printf("%s: ", which.name);
  }
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    planted = bug;
    search(which, deeper);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) {
    std::perror("FAILED: starting the search");
    return false;
  }
  if (WIFSIGNALED(status)) std::printf("%s\n", strsignal(WTERMSIG(status)));
  const verdict wanted = bug ? verdict::failed : verdict::passed;
  if (WIFEXITED(status) && static_cast<verdict>(WEXITSTATUS(status)) == wanted) return true;
  std::printf("FAILED: %s\n", bug ? "the check misses that bug" : which.name);
  return false;
}

}  // namespace

bool run_checks(std::span<const check> checks, const char* filter, unsigned deeper) {
  int chosen = 0, failed = 0;
  for (const check& each : checks) {
    if (!std::strstr(each.name, filter)) continue;
    ++chosen;
    if (!ends_as_it_should(each, nullptr, deeper)) {
      ++failed;
      continue;
    }
    for (const planted_bug& bug : each.bugs) failed += !ends_as_it_should(each, &bug, 0);
  }
  if (chosen == 0) std::printf("FAILED: no check has '%s' in its name\n", filter);
  return chosen > 0 && failed == 0;
}

}  // namespace gantry::interleavings

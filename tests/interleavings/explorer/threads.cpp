#include "tests/interleavings/explorer/threads.hpp"

#include <csetjmp>
#include <string>

#include "tests/interleavings/explorer/actor.hpp"
#include "tests/interleavings/explorer/memory.hpp"
#include "tests/interleavings/explorer/model.hpp"
#include "tests/interleavings/explorer/report.hpp"
#include "tests/interleavings/explorer/search.hpp"

namespace gantry::interleavings {
namespace {

struct thread {
  std::function<void()> body;
  bool is_awaited = false;
  bool has_ended = false;
  const void* stack_top = nullptr;
  /// Where it goes if the run ends first. It needs no unwinding, since all memory is restored.
  std::jmp_buf way_out{};
};

std::vector<thread> all;
const std::function<void()>* last_words = nullptr;
std::chrono::nanoseconds start_time;
int awaited_left = 0;
bool is_over = false;

void resume() {
  const int index = model::current_thread();
  if (is_over) std::longjmp(all[index].way_out, 1);
  stack_top = all[index].stack_top;
  memory::use_thread_locals_of(index);
}

void run_subject(const std::function<void()>& code) {
  const acting_as inside{actor::subject};
  code();
}

void begin_run() {
  memory::restore();
  forget_steps();
  threads::now = start_time;
  is_over = false;
  awaited_left = 0;
  for (thread& each : all) {
    each.has_ended = false;
    awaited_left += each.is_awaited;
  }
}

void run_thread(int index) {
  thread& self = all[index];
  self.stack_top = __builtin_frame_address(0);
  if (setjmp(self.way_out) != 0) return;
  resume();
  run_subject(self.body);
  self.has_ended = true;
  model::release(&self);
  model::wake_all(&self);
  if (!self.is_awaited || --awaited_left > 0) return;

  for (const thread& each : all) {
    if (each.is_awaited) model::acquire(&each);
  }
  run_subject(*last_words);
  is_over = true;
  model::stop_departing();
  model::wake_all(nullptr);
}

}  // namespace

int threads::add(std::function<void()> body) {
  if (all.size() == model::most_threads) report_misuse("the check has too many threads");
  all.push_back({std::move(body)});
  return static_cast<int>(all.size()) - 1;
}

void threads::join(int thread) {
  step("join", &all[thread]);
  while (!all[thread].has_ended) park(&all[thread]);
  model::acquire(&all[thread]);
}

void threads::step(const char* what, const void* object) {
  model::step();
  resume();
  note_step(what, object);
}

void threads::yield() {
  note_step("yield", nullptr);
  model::yield();
  resume();
}

void threads::park(const void* reason) {
  note_step("sleep", reason);
  model::park(reason);
  resume();
}

void explore(std::initializer_list<std::function<void()>> bodies,
             const std::function<void()>& last) {
  acting = actor::explorer;
  for (const std::function<void()>& body : bodies)
    all[threads::add([&body] { body(); })].is_awaited = true;
  last_words = &last;
  start_time = threads::now;
  memory::save(__builtin_frame_address(0), this_search.set_up_top);
  report_success(
      model::search({static_cast<int>(all.size()), begin_run, run_thread}, this_search.bound));
}

void require(bool holds, const char* promise) {
  if (holds) return;
  acting = actor::explorer;
  report_failure((std::string{"it is not so that "} + promise).c_str());
}

bool by_chance() {
  if (acting != actor::subject) return false;
  const acting_as hook{actor::explorer};
  return model::choose();
}

}  // namespace gantry::interleavings

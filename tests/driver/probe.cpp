// Measures what cuda.h leaves open about the driver that GANTRY_DRIVER names, and prints one JSON
// object. Each experiment runs in a child process with a time limit, because some fault the
// context and any could hang.

#include <sys/wait.h>
#include <unistd.h>

#include <barrier>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <functional>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "tests/driver/graph_bench.hpp"
#include "tests/driver/launch_bench.hpp"

namespace gantry::testing {
namespace {

using namespace std::chrono_literals;
using json = nlohmann::ordered_json;
using clock = std::chrono::steady_clock;

/// A call that has not returned after this long counts as blocked.
constexpr auto patience = 250ms;
constexpr unsigned experiment_limit_seconds = 20;

double microseconds_since(clock::time_point start) {
  return std::chrono::duration<double, std::micro>{clock::now() - start}.count();
}

std::string name_of(CUresult code) {
  const char* name = nullptr;
  return cuGetErrorName(code, &name) == CUDA_SUCCESS ? name : std::to_string(code);
}

std::future<void> in_background(const workbench& bench, std::function<void()> work) {
  return std::async(std::launch::async, [&bench, work = std::move(work)] {
    ok(cuCtxSetCurrent(bench.primary));
    work();
  });
}

json describe_driver(const workbench& /*bench*/) {
  std::array<char, 256> name{};
  int version = 0;
  ok(cuDeviceGetName(name.data(), name.size(), 0));
  ok(cuDriverGetVersion(&version));
  return {{"device", name.data()}, {"version", version}};
}

json launch_queue(const workbench& bench) {
  constexpr unsigned most = 100'000;
  CUstream stream = workbench::make_stream();
  std::atomic<unsigned> queued = 0;
  std::atomic<bool> enough = false;
  gate held{bench, stream};
  auto launcher = in_background(bench, [&] {
    for (; queued < most && !enough; ++queued) ok(bench.launch("nothing", stream));
  });
  unsigned seen = 0;
  bool blocked = false;
  while (!blocked && launcher.wait_for(patience) == std::future_status::timeout) {
    const unsigned now = queued;
    blocked = std::exchange(seen, now) == now;
  }
  json result{{"blocks", blocked}, {"launches_behind_a_running_kernel", queued.load()}};
  enough = true;
  held.open();
  launcher.get();
  return result;
}

json blocks_while_a_kernel_runs(const workbench& bench) {
  CUstream busy = workbench::make_stream();
  CUstream idle = workbench::make_stream();
  json result;
  const auto attempt = [&](const char* label, const std::function<CUresult()>& call) {
    ok(cuCtxSynchronize());
    gate held{bench, busy};
    auto caller = in_background(bench, [&] { ok(call()); });
    result[label] = caller.wait_for(patience) == std::future_status::timeout;
    held.open();
    caller.get();
  };
  constexpr std::size_t bytes = 4 << 20;
  attempt("cuMemFree", std::bind_front(cuMemFree, workbench::allocate(bytes)));
  attempt("cuMemFree_of_pool_memory",
          std::bind_front(cuMemFree, workbench::allocate_on(idle, bytes)));
  attempt("cuMemFreeAsync",
          std::bind_front(cuMemFreeAsync, workbench::allocate_on(idle, bytes), idle));
  attempt("cuMemFreeHost", std::bind_front(cuMemFreeHost, workbench::pinned_word()));
  attempt("cuModuleUnload", std::bind_front(cuModuleUnload, workbench::load_kernels()));
  attempt("cuEventDestroy", std::bind_front(cuEventDestroy, workbench::make_event()));
  attempt("cuStreamDestroy", std::bind_front(cuStreamDestroy, workbench::make_stream()));

  CUmemoryPool pool = workbench::make_pool();
  cuuint64_t keep_all = UINT64_MAX;
  ok(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all));
  const auto stock_pool = [&] {
    CUdeviceptr memory = 0;
    ok(cuMemAllocFromPoolAsync(&memory, bytes, pool, idle));
    ok(cuMemFreeAsync(memory, idle));
    return pool;
  };
  attempt("cuMemPoolTrimTo", std::bind_front(cuMemPoolTrimTo, stock_pool(), 0));
  attempt("cuMemPoolDestroy", std::bind_front(cuMemPoolDestroy, stock_pool()));
  return result;
}

/// Times run from the moment that the faulting kernel is let go.
json queries_after_a_fault(const workbench& bench) {
  CUstream faulting = workbench::make_stream();
  CUstream busy = workbench::make_stream();
  CUstream idle = workbench::make_stream();
  CUevent behind_fault = workbench::make_event();
  CUevent behind_busy = workbench::make_event();
  CUevent complete = workbench::make_event();
  unsigned* const flag = workbench::pinned_word();
  ok(cuEventRecord(complete, idle));
  ok(cuEventSynchronize(complete));
  const gate held_for_good{bench, busy};
  ok(cuEventRecord(behind_busy, busy));
  gate held{bench, faulting, flag};
  ok(bench.launch("store", faulting, CUdeviceptr{8}, 1U));
  ok(cuEventRecord(behind_fault, faulting));

  // The other streams come first, to see whether they hear of the fault unprompted.
  const std::vector<std::pair<const char*, std::function<CUresult()>>> queries{
      {"event_on_a_busy_stream", std::bind_front(cuEventQuery, behind_busy)},
      {"busy_stream", std::bind_front(cuStreamQuery, busy)},
      {"event_behind_the_fault", std::bind_front(cuEventQuery, behind_fault)},
      {"faulting_stream", std::bind_front(cuStreamQuery, faulting)},
      {"completed_event", std::bind_front(cuEventQuery, complete)},
      {"idle_stream", std::bind_front(cuStreamQuery, idle)}};
  json result;
  const auto start = clock::now();
  held.open();
  for (const auto& [label, query] : queries) {
    const auto deadline = clock::now() + 2s;
    const auto is_quiet = [](CUresult code) {
      return code == CUDA_SUCCESS || code == CUDA_ERROR_NOT_READY;
    };
    CUresult code = query();
    while (is_quiet(code) && clock::now() < deadline) code = query();
    result[label] = {{"returns", name_of(code)}, {"after_us", microseconds_since(start)}};
  }
  return result;
}

/// The mean cost of one call in microseconds, while `threads` threads make such calls at once.
json event_costs_on(const workbench& bench, int threads) {
  constexpr int rounds = 20;
  constexpr int calls = 500;  // Few enough that no queue fills.
  std::barrier together{threads};
  std::atomic<double> recording = 0;
  std::atomic<double> querying = 0;
  const auto measure = [&](std::atomic<double>& total, const auto& call) {
    together.arrive_and_wait();
    const auto start = clock::now();
    for (int i = 0; i < calls; ++i) ok(call());
    total += microseconds_since(start) / (threads * rounds * calls);
  };
  std::vector<std::future<void>> workers(threads);
  for (auto& worker : workers) {
    worker = in_background(bench, [&] {
      CUstream stream = workbench::make_stream();
      CUevent event = workbench::make_event(CU_EVENT_DISABLE_TIMING);
      for (int round = 0; round < rounds; ++round) {
        measure(recording, [&] { return cuEventRecord(event, stream); });
        ok(cuEventSynchronize(event));
        measure(querying, [&] { return cuEventQuery(event); });
      }
    });
  }
  for (auto& worker : workers) worker.get();
  return {{"threads", threads}, {"record_us", recording.load()}, {"query_us", querying.load()}};
}

json event_costs(const workbench& bench) {
  json result = json::array();
  for (const int threads : {1, 2, 4, 8}) result.push_back(event_costs_on(bench, threads));
  return result;
}

/// The caller's mean costs in microseconds, for a chain of kernels and an idle stream.
json graph_costs_of(const workbench& bench, int length) {
  constexpr int rounds = 20;
  CUstream stream = workbench::make_stream();
  CUfunction store = bench.kernel("store");
  const CUdeviceptr word = workbench::allocate(4);
  CUgraph graph = make_graph();
  node_list last;
  for (int i = 0; i < length; ++i) last = {add(graph, kernel_call{store, word}, last)};
  const node_list nodes = nodes_of(graph);
  const auto mean_part = [](const auto& work) {
    const auto start = clock::now();
    work();
    return microseconds_since(start) / rounds;
  };
  double instantiating = 0;
  double first_launch = 0;
  double later_launch = 0;
  double updating = 0;
  double updated_launch = 0;
  for (int round = 0; round < rounds; ++round) {
    CUgraphExec exec = nullptr;
    const auto time_launch = [&] {
      const double part = mean_part([&] { ok(cuGraphLaunch(exec, stream)); });
      ok(cuStreamSynchronize(stream));
      return part;
    };
    instantiating += mean_part([&] { exec = instantiate(graph); });
    // A driver may put work off until the launch after an instantiation or an update.
    first_launch += time_launch();
    later_launch += time_launch();
    const kernel_call changed{store, word, 1};
    updating += mean_part([&] {
      for (CUgraphNode each : nodes) ok(update(exec, each, changed));
    });
    updated_launch += time_launch();
    ok(cuGraphExecDestroy(exec));
  }
  return {{"nodes", length},
          {"instantiate_us_per_node", instantiating / length},
          {"update_us_per_node", updating / length},
          {"first_launch_us", first_launch},
          {"launch_us", later_launch},
          {"launch_after_updating_all_us", updated_launch}};
}

json graph_costs(const workbench& bench) {
  json result = json::array();
  for (const int length : {10, 100, 2000}) result.push_back(graph_costs_of(bench, length));
  return result;
}

workbench with_nested_kernels(workbench bench) {
  bench.kernels = link_nested_kernels();
  return bench;
}

json child_launch(const workbench& plain) {
  const workbench bench = with_nested_kernels(plain);
  unsigned* const log = pinned_words(2);
  const CUresult code = launch_plan{}.run(bench.kernel("relay"), log, 7U);
  return {{"returns", name_of(code)}, {"child_ran", log[0] == 1 && log[1] == 7}};
}

/// Tail launches cannot start while their parent runs, so they show the pool's size. Others may end
/// meanwhile, so any more of them that are accepted have reused a slot.
json full_launch_pool(const workbench& plain) {
  const workbench bench = with_nested_kernels(plain);
  std::size_t limit = 0;
  ok(cuCtxSetLimit(pending_launches, 64));
  ok(cuCtxGetLimit(&limit, pending_launches));
  json result{{"limit_asked", 64}, {"limit", limit}, {"attempts", 64 * limit}};
  for (const auto& [label, stream] : {std::pair{"tail", tail},
                                      {"fire_and_forget", fire_and_forget},
                                      {"tail_in_a_later_kernel", tail}}) {
    unsigned* const out = pinned_words(6);
    const CUresult code = launch_plan{}.run(bench.kernel("flood"), out,
                                            static_cast<unsigned>(64 * limit), stream, false);
    result[label] = {
        {"returns", name_of(code)}, {"accepted", out[1]}, {"ran", out[0]}, {"device_code", out[2]}};
    if (code != CUDA_SUCCESS) break;
  }
  return result;
}

template <unsigned Stream>
json deepest_chain(const workbench& plain) {
  constexpr unsigned depth = 1000;  // Within the default pool.
  const workbench bench = with_nested_kernels(plain);
  unsigned* const out = pinned_words(2);
  const CUresult code = launch_plan{}.run(bench.kernel("tree"), out, depth, Stream);
  return {{"returns", name_of(code)},
          {"levels_asked", depth + 1},
          {"levels", out[0]},
          {"device_code", out[1]}};
}

/// The threads of two blocks of 40, in the order that their tail launches ran.
json tail_order(const workbench& plain) {
  const workbench bench = with_nested_kernels(plain);
  unsigned* const log = pinned_words(128);
  json orders = json::array();
  for (int round = 0; round < 3; ++round) {
    log[0] = 0;
    ok(launch_plan{{2, 1, 1}, 40}.run(bench.kernel("each_notes"), log, tail));
    std::string order;
    for (const unsigned thread : words_at(log + 1, log[0])) {
      if (thread < 80) order.append(order.empty() ? "" : " ").append(std::to_string(thread));
    }
    orders.push_back(order);
  }
  return orders;
}

enum class setting { graph, capture, cluster };

template <setting Where>
json nested_in(const workbench& plain) {
  const workbench bench = with_nested_kernels(plain);
  CUfunction relay = bench.kernel("relay");
  unsigned* const log = pinned_words(4);
  launch_plan plan{.grid = {2, 1, 1}, .stream = workbench::make_stream()};
  CUgraph graph = nullptr;
  CUresult code = CUDA_SUCCESS;
  if (Where == setting::cluster) {
    plan.attribute = cluster_of({2, 1, 1});
    code = plan.run(relay, log, 7U);
  } else if (Where == setting::capture) {
    ok(cuStreamBeginCapture(plan.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    code = plan.submit(relay, log, 7U);
    if (code == CUDA_SUCCESS) code = cuStreamEndCapture(plan.stream, &graph);
  } else {
    kernel_call call{relay, log, 7};
    call.gridDimX = 2;
    CUgraphNode node = nullptr;
    graph = make_graph();
    code = cuGraphAddKernelNode(&node, graph, nullptr, 0, &call);
  }
  if (graph && code == CUDA_SUCCESS) {
    CUgraphExec exec = nullptr;
    code = cuGraphInstantiateWithFlags(&exec, graph, 0);
    if (code == CUDA_SUCCESS) code = run(exec, plan.stream);
  }
  return {{"returns", name_of(code)}, {"children_ran", log[0] == 2}};
}

using experiment = json (*)(const workbench&);

json run_here(experiment run) {
  try {
    load_driver(chosen_driver());
    workbench bench;
    bench.start();
    return run(bench);
  } catch (const std::exception& failure) {
    return {{"error", failure.what()}};
  }
}

json run_in_child(experiment run) {
  std::FILE* const answer = std::tmpfile();
  if (!answer) return {{"error", "cannot make a temporary file"}};
  const pid_t child = fork();
  if (child == 0) {
    alarm(experiment_limit_seconds);
    std::fputs(run_here(run).dump().c_str(), answer);
    _exit(std::fflush(answer) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  int status = 0;
  json result{{"error", "the experiment's process failed"}};
  if (child > 0 && waitpid(child, &status, 0) == child) {
    if (status == 0 && std::fseek(answer, 0, SEEK_SET) == 0) result = json::parse(answer);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) result["error"] = "timed out";
  }
  std::fclose(answer);
  return result;
}

int probe() {
  const json report{{"driver", run_in_child(describe_driver)},
                    {"launch_queue", run_in_child(launch_queue)},
                    {"blocks_while_a_kernel_runs", run_in_child(blocks_while_a_kernel_runs)},
                    {"queries_after_a_fault", run_in_child(queries_after_a_fault)},
                    {"event_costs", run_in_child(event_costs)},
                    {"graph_costs", run_in_child(graph_costs)},
                    {"child_launch", run_in_child(child_launch)},
                    {"full_launch_pool", run_in_child(full_launch_pool)},
                    {"deepest_chain", run_in_child(deepest_chain<fire_and_forget>)},
                    {"deepest_tail_chain", run_in_child(deepest_chain<tail>)},
                    {"tail_order", run_in_child(tail_order)},
                    {"nested_in_a_graph", run_in_child(nested_in<setting::graph>)},
                    {"nested_under_capture", run_in_child(nested_in<setting::capture>)},
                    {"nested_in_a_cluster", run_in_child(nested_in<setting::cluster>)}};
  std::puts(report.dump(2).c_str());
  for (const json& part : report) {
    if (part.contains("error")) return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace gantry::testing

int main() {
  return gantry::testing::probe();
}

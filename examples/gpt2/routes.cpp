#include "examples/gpt2/routes.hpp"

#include <gantry/asio.hpp>

#include "examples/gpt2/excerpt.hpp"
#include "examples/gpt2/openai.hpp"

namespace gpt2 {

using boost::asio::awaitable;
using openai::refusal;
using std::chrono::steady_clock;

awaitable<void> routes::answer(connection& client, const connection::request& asked,
                               std::size_t connections) {
  const std::string& path = asked.path;
  if (path == "/v1/completions") {
    client.require_method(asked, connection::method::post);
    return count_completion(client, asked.body);
  }
  if (path != "/v1/models" && path != "/healthz" && path != "/metrics")
    throw refusal{404, "there is no " + excerpt(path) + "; completions are at /v1/completions"};
  client.require_method(asked, connection::method::get);
  if (path == "/v1/models")
    return client.reply(200, connection::json_type, openai::model_list(model_));
  if (path == "/metrics") {
    return client.reply(200, "text/plain; version=0.0.4; charset=utf-8",
                        counters_.text(gpu_, connections));
  }
  if (const gantry::health_report health = gpu_.health(); !health)
    throw refusal{503, health.reason};
  return client.reply(200, connection::json_type, R"({"status":"ok"})");
}

awaitable<void> routes::count_completion(connection& client, const std::string& body) {
  const steady_clock::time_point arrived = steady_clock::now();
  const gantry::job_options options{.deadline = arrived + deadline_,
                                    .stop_token = client.watch_for_hang_up()};
  unsigned status = 200;
  std::exception_ptr failure;
  ++counters_.in_flight;
  try {
    co_await complete(client, body, options);
  } catch (const boost::system::system_error&) {
    status = openai::client_hung_up;
  } catch (const std::exception&) {
    failure = std::current_exception();
    status = refusal::of(failure).status;
  }
  --counters_.in_flight;
  counters_.count(status, steady_clock::now() - arrived);
  if (status == openai::client_hung_up) client.close();
  client.stop_watching();  // The stop drops whatever a failure left queued.
  if (failure) co_await client.refuse(failure);
}

awaitable<void> routes::complete(connection& client, const std::string& body,
                                 gantry::job_options options) {
  const openai::request asked{model_, body};
  options.name = asked.id;
  gantry::job job = co_await gpu_.admit(options);
  std::string last;
  {
    completion running{model_, std::move(job), asked.work};
    counters_.prompt_tokens += asked.work.prompt.size();
    std::string text = asked.echo;
    while (true) {
      const std::vector<token> picked = co_await running.step();
      text += running.accept(picked);
      ++counters_.generated_tokens;
      if (running.finished()) break;
      if (!asked.stream || text.empty()) continue;
      co_await client.stream(connection::event(asked.answer(text, running)));
      text.clear();
    }
    last = asked.answer(text, running);
    if (asked.stream) {
      last = connection::event(last) +
             (asked.include_usage ? connection::event(asked.usage_event(running)) : "") +
             connection::event("[DONE]");
    }
  }  // The job's place is free before a slow client has read its answer.
  if (asked.stream) {
    co_await client.stream(last, true);
  } else {
    co_await client.reply(200, connection::json_type, last);
  }
}

}  // namespace gpt2

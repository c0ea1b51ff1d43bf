// The only file that includes Beast, which is slow to compile.

#include "examples/gpt2/server.hpp"

#include <gantry/asio.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <csignal>
#include <set>
#include <sstream>

#include "examples/gpt2/metrics.hpp"
#include "examples/gpt2/openai.hpp"

namespace gpt2 {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace std::chrono_literals;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using boost::system::error_code;
using openai::refusal;
using std::chrono::steady_clock;

struct server::state {
  const model& source;
  gantry::executor& gpu;
  server_options options;
  metrics counters{};
  std::set<connection*> connections{};
  bool draining = false;
  asio::io_context io{1};
  tcp::acceptor acceptor{io};
  asio::signal_set signals{io, SIGTERM, SIGINT};

  awaitable<void> accept();
  void drain();
};

class server::connection : public std::enable_shared_from_this<connection> {
 public:
  connection(state& owner, tcp::socket socket) : server_{owner}, socket_{std::move(socket)} {
    server_.connections.insert(this);
  }
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;
  ~connection() { server_.connections.erase(this); }

  /// Throws when the client goes or is too slow.
  awaitable<void> serve() {
    socket_.set_option(tcp::no_delay{true});
    socket_.non_blocking(true);
    do {
      keep_alive_ = streaming_ = headers_only_ = false;
      idle_ = true;
      allow(server_.options.client_timeout);
      while (!request_has_begun()) {
        if (server_.draining) close_if_idle();
        co_await read_more();
      }
      idle_ = false;
      std::exception_ptr failure;
      try {
        const http::request<http::string_body> asked = co_await read_request();
        co_await route(asked);
      } catch (const refusal&) {
        failure = std::current_exception();
      }
      if (failure) co_await refuse(failure);
    } while (keep_alive_ && !server_.draining);

    // Closing with input unread would reset the connection, and could destroy the answer.
    socket_.shutdown(tcp::socket::shutdown_send);
    for (allow(1s);; input_.clear()) co_await read_more();
  }

  void close_if_idle() {
    error_code ignored;
    if (idle_ && socket_.available(ignored) == 0) close();
  }

 private:
  static constexpr std::size_t read_size = 4096, header_limit = 8192;

  awaitable<void> read_more() {
    input_.commit(co_await socket_.async_read_some(input_.prepare(read_size), use_awaitable));
  }

  /// Skips empty lines, which some clients send after a body.
  bool request_has_begun() {
    const std::string_view text{static_cast<const char*>(input_.data().data()), input_.size()};
    input_.consume(std::min(text.size(), text.find_first_not_of("\r\n")));
    return input_.size() > 0;
  }

  awaitable<http::request<http::string_body>> read_request() {
    const std::size_t limit = server_.options.max_body_bytes;
    http::request_parser<http::string_body> parser;
    parser.header_limit(header_limit);
    parser.body_limit(limit);
    allow(server_.options.client_timeout);  // For all of it, so a trickle does not stay for ever.
    error_code failure;
    for (bool invited = false; !failure && !parser.is_done();) {
      if (parser.is_header_done() && !std::exchange(invited, true) &&
          boost::beast::iequals(parser.get()[http::field::expect], "100-continue")) {
        co_await send("HTTP/1.1 100 Continue\r\n\r\n");
        allow(server_.options.client_timeout);
      }
      co_await http::async_read_some(socket_, input_, parser,
                                     asio::redirect_error(use_awaitable, failure));
    }
    timer_.expires_at(steady_clock::time_point::max());
    if (failure == http::error::body_limit || failure == http::error::buffer_overflow)
      throw refusal{413, "the body is larger than " + std::to_string(limit) + " bytes"};
    if (failure == http::error::header_limit)
      throw refusal{431, "the headers are larger than " + std::to_string(header_limit) + " bytes"};
    // If it is the socket that failed, so does sending this.
    if (failure) throw refusal{400, "malformed HTTP: " + failure.message()};
    // Beast gives such a request no body, and would take what follows for the next request.
    if (parser.get().count(http::field::transfer_encoding) > 0 && !parser.chunked())
      throw refusal{400, "malformed HTTP: Transfer-Encoding must be chunked"};
    keep_alive_ = parser.keep_alive();
    chunked_ = parser.get().version() >= 11;
    headers_only_ = parser.get().method() == http::verb::head;
    co_return parser.release();
  }

  awaitable<void> route(const http::request<http::string_body>& asked) {
    const std::string_view target{asked.target().data(), asked.target().size()};
    const std::string_view path = target.substr(0, target.find('?'));
    const bool posted = path == "/v1/completions";
    if (!posted && path != "/v1/models" && path != "/healthz" && path != "/metrics")
      throw refusal{404, "there is no " + excerpt(path) + "; completions are at /v1/completions"};
    allowed_ = posted ? "POST" : "GET, HEAD";
    if (posted ? asked.method() != http::verb::post
               : asked.method() != http::verb::get && !headers_only_) {
      throw refusal{405, std::string{path} + " takes " + allowed_};
    }
    if (posted) return count_completion(asked.body());
    if (path == "/v1/models") return reply(200, json_type, openai::model_list(server_.source));
    if (path == "/metrics") {
      return reply(200, "text/plain; version=0.0.4; charset=utf-8",
                   server_.counters.text(server_.gpu, server_.connections.size()));
    }
    if (const gantry::health_report health = server_.gpu.health(); !health)
      throw refusal{503, health.reason};
    return reply(200, json_type, R"({"status":"ok"})");
  }

  awaitable<void> count_completion(const std::string& body) {
    const steady_clock::time_point arrived = steady_clock::now();
    unsigned status = 200;
    std::exception_ptr failure;
    ++server_.counters.in_flight;
    hung_up_ = std::stop_source{};
    watch_for_hang_up();
    try {
      co_await complete(body, arrived + server_.options.deadline);
    } catch (const boost::system::system_error&) {
      status = openai::client_hung_up;
    } catch (const std::exception&) {
      failure = std::current_exception();
      status = refusal::of(failure).status;
    }
    hung_up_.request_stop();  // Ends the watch, and drops whatever a failure left queued.
    --server_.counters.in_flight;
    server_.counters.count(status, steady_clock::now() - arrived);
    if (status == openai::client_hung_up) close();
    socket_.cancel();  // On a closed socket this throws, which ends the connection.
    if (failure) co_await refuse(failure);
  }

  awaitable<void> complete(const std::string& body, steady_clock::time_point deadline) {
    const openai::request asked{server_.source, body};
    const gantry::job_options options{
        .deadline = deadline, .stop_token = hung_up_.get_token(), .name = asked.id};
    gantry::job job = co_await server_.gpu.admit(options);
    std::string last;
    {
      completion running{server_.source, std::move(job), asked.work};
      server_.counters.prompt_tokens += asked.work.prompt.size();
      std::string text = asked.echo;
      while (true) {
        const std::vector<token> picked = co_await running.step();
        text += running.accept(picked);
        ++server_.counters.generated_tokens;
        if (running.finished()) break;
        if (!asked.stream || text.empty()) continue;
        co_await stream(event(asked.answer(text, running)));
        text.clear();
      }
      last = asked.answer(text, running);
      if (asked.stream) {
        last = event(last) + (asked.include_usage ? event(asked.usage_event(running)) : "") +
               event("[DONE]");
      }
    }  // The job's place is free before a slow client has read its answer.
    if (asked.stream) {
      co_await stream(last, true);
    } else {
      co_await reply(200, json_type, last);
    }
  }

  /// Reads ahead while a completion runs, since only a read shows that the client has gone.
  void watch_for_hang_up() {
    socket_.async_wait(tcp::socket::wait_read, [self = shared_from_this(),
                                                request = hung_up_](error_code failure) mutable {
      boost::beast::flat_buffer& input = self->input_;
      if (request.stop_requested() || input.size() + read_size > input.max_size()) return;
      if (!failure) input.commit(self->socket_.read_some(input.prepare(read_size), failure));
      if (failure && failure != asio::error::would_block) {
        request.request_stop();
      } else {
        self->watch_for_hang_up();
      }
    });
  }

  awaitable<void> refuse(const std::exception_ptr& failure) {
    const refusal cause = refusal::of(failure);
    if (streaming_) return stream(event(cause.to_json()), true);
    return reply(cause.status, json_type, cause.to_json());
  }

  awaitable<void> reply(unsigned status, const char* type, const std::string& body) {
    http::response_header<> fields = head(status, type);
    fields.set(http::field::content_length, std::to_string(body.size()));
    if (status == 405) fields.set(http::field::allow, allowed_);
    if (status == 429) fields.set(http::field::retry_after, "1");
    return send((std::ostringstream{} << fields << (headers_only_ ? "" : body)).str());
  }

  /// The head goes with the first events, so that a failure before them has its true status.
  awaitable<void> stream(const std::string& events, bool last = false) {
    std::ostringstream out;
    if (!std::exchange(streaming_, true)) {
      keep_alive_ = keep_alive_ && chunked_;
      http::response_header<> fields = head(200, "text/event-stream");
      if (chunked_) fields.set(http::field::transfer_encoding, "chunked");
      out << fields;
    }
    if (chunked_) {
      out << std::hex << events.size() << "\r\n" << events << (last ? "\r\n0\r\n\r\n" : "\r\n");
    } else {
      out << events;
    }
    return send(std::move(out).str());
  }

  static std::string event(const std::string& data) { return "data: " + data + "\n\n"; }

  [[nodiscard]] http::response_header<> head(unsigned status, const char* type) const {
    http::response_header<> fields;
    fields.result(status);
    fields.set(http::field::content_type, type);
    fields.set(http::field::cache_control, "no-store");
    fields.set(http::field::connection, keep_alive_ && !server_.draining ? "keep-alive" : "close");
    return fields;
  }

  awaitable<void> send(std::string bytes) {
    allow(server_.options.client_timeout);
    co_await asio::async_write(socket_, asio::buffer(bytes), use_awaitable);
    timer_.expires_at(steady_clock::time_point::max());
  }

  /// Closes the connection after `time`, unless the timer is set again.
  void allow(steady_clock::duration time) {
    timer_.expires_after(time);
    timer_.async_wait([weak = weak_from_this()](error_code) {
      const auto self = weak.lock();
      if (self && self->timer_.expiry() <= steady_clock::now()) self->close();
    });
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);  // NOLINT(bugprone-unused-return-value): it is closed either way.
  }

  static constexpr const char* json_type = "application/json";

  state& server_;
  tcp::socket socket_;
  asio::steady_timer timer_{server_.io};
  boost::beast::flat_buffer input_{server_.options.max_body_bytes + 2 * header_limit};
  std::stop_source hung_up_{std::nostopstate};
  std::string allowed_;
  bool idle_ = true;
  bool keep_alive_ = false, chunked_ = false, headers_only_ = false, streaming_ = false;
};

awaitable<void> server::state::accept() {
  asio::steady_timer pause{io};
  while (!draining) {
    error_code failure = asio::error::no_descriptors;
    tcp::socket socket{io};
    if (connections.size() < options.max_connections)
      co_await acceptor.async_accept(socket, asio::redirect_error(use_awaitable, failure));
    if (failure) {
      pause.expires_after(20ms);
      co_await pause.async_wait(use_awaitable);
      continue;
    }
    // The handler owns the connection. Every connection ends by failing, which harms no other.
    const auto client = std::make_shared<connection>(*this, std::move(socket));
    asio::co_spawn(io, client->serve(), [client](const std::exception_ptr&) {});
  }
}

void server::state::drain() {
  draining = true;
  signals.clear();  // So that a second signal ends the process.
  acceptor.close();
  for (connection* each : connections) each->close_if_idle();
}

server::server(const model& source, gantry::executor& gpu, const server_options& options)
    : state_{new state{source, gpu, options}} {
  try {
    const tcp::endpoint where{asio::ip::make_address(options.address), options.port};
    state_->acceptor = tcp::acceptor{state_->io, where};
  } catch (const boost::system::system_error& failure) {
    throw std::runtime_error{"cannot listen on port " + std::to_string(options.port) +
                             " of the IP address " + excerpt(options.address) + ": " +
                             failure.code().message()};
  }
}

server::~server() = default;

std::uint16_t server::port() const {
  return state_->acceptor.local_endpoint().port();
}

void server::run() {
  state_->signals.async_wait([this](error_code, int) { state_->drain(); });
  asio::co_spawn(state_->io, state_->accept(), [](const std::exception_ptr& failure) {
    if (failure) std::rethrow_exception(failure);
  });
  state_->io.run();
}

}  // namespace gpt2

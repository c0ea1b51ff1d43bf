#include "examples/gpt2/openai.hpp"

#include <nlohmann/json.hpp>

#include <ctime>
#include <random>
#include "examples/gpt2/excerpt.hpp"

namespace gpt2::openai {
namespace {

using nlohmann::json;

constexpr std::size_t most_stops = 4, longest_stop = 256;

/// A message may quote bytes of a request that are not UTF-8.
std::string text_of(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::uint64_t random_bits() {
  thread_local std::mt19937_64 source{std::random_device{}()};
  return source();
}

void require(bool holds, const std::string& field, const std::string& wanted) {
  if (!holds) throw refusal{400, field + " must be " + wanted, field};
}

bool read_flag(const json& value, const std::string& field) {
  require(value.is_boolean(), field, "true or false");
  return value.get<bool>();
}

bool is_count(const json& value) {
  return value.is_number_unsigned() && value.get<std::uint64_t>() <= ~0U;
}

std::vector<token> read_prompt(const model& source, const json& value) {
  const bool batch_of_one = value.is_array() && value.size() == 1 && !value[0].is_number();
  const json& prompt = batch_of_one ? value[0] : value;
  if (prompt.is_string()) return source.words.encode(prompt.get_ref<const std::string&>());
  const char* wanted = "one string, or one list of token ids";
  require(prompt.is_array(), "prompt", wanted);
  std::vector<token> tokens;
  for (const json& id : prompt) {
    require(is_count(id), "prompt", wanted);
    tokens.push_back(id.get<token>());
  }
  return tokens;
}

std::vector<std::string> read_stops(const json& value) {
  const std::string wanted = "at most " + std::to_string(most_stops) + " strings of 1 to " +
                             std::to_string(longest_stop) + " bytes";
  require(!value.is_object() && value.size() <= most_stops, "stop", wanted);
  std::vector<std::string> stops;
  for (const json& stop : value) {  // A lone string is a range of one.
    require(stop.is_string(), "stop", wanted);
    stops.push_back(stop.get<std::string>());
    require(!stops.back().empty() && stops.back().size() <= longest_stop, "stop", wanted);
  }
  return stops;
}

/// Clients often send these with the value that changes nothing.
void refuse_unless_neutral(const std::string& field, const json& value) {
  static const std::pair<std::string_view, json> neutral[] = {{"n", 1},
                                                              {"best_of", 1},
                                                              {"top_p", 1},
                                                              {"suffix", ""},
                                                              {"frequency_penalty", 0},
                                                              {"presence_penalty", 0},
                                                              {"logprobs", json{}},
                                                              {"logit_bias", json::object()}};
  for (const auto& [name, only] : neutral) {
    if (name == field)
      return require(value == only, field, text_of(only) + ": nothing else is supported");
  }
  throw refusal{400, excerpt(field) + " is not a known parameter"};
}

void read_field(request& into, const model& source, const std::string& field, const json& value) {
  task& work = into.work;
  if (field == "model") {
    require(value.is_string(), field, "a string");
    const auto& name = value.get_ref<const std::string&>();
    if (name != source.name && !name.ends_with("/" + source.name))
      throw refusal{404, "the model is " + excerpt(source.name) + ", not " + excerpt(name), field};
  } else if (field == "prompt") {
    work.prompt = read_prompt(source, value);
  } else if (field == "max_tokens") {
    require(is_count(value), field,
            "a whole number from 1 to " + std::to_string(source.sizes.context));
    work.max_tokens = value.get<unsigned>();
  } else if (field == "temperature") {
    require(value.is_number() && value.get<double>() >= 0 && value.get<double>() <= 2, field,
            "a number from 0 to 2");
    work.how.temperature = value.get<float>();
  } else if (field == "seed") {
    require(value.is_number_integer(), field, "a whole number");
    work.how.seed = value.get<std::uint64_t>();
  } else if (field == "stop") {
    work.stops = read_stops(value);
  } else if (field == "stream") {
    into.stream = read_flag(value, field);
  } else if (field == "stream_options") {
    require(value.is_object(), field, "an object");
    if (const auto usage = value.find("include_usage"); usage != value.end() && !usage->is_null())
      into.include_usage = read_flag(*usage, "include_usage");
  } else if (field != "echo" && field != "user") {
    refuse_unless_neutral(field, value);
  }
}

json envelope(const request& asked, const completion& state, bool with_usage) {
  json whole{{"id", asked.id},
             {"object", "text_completion"},
             {"created", asked.created},
             {"model", asked.model_name},
             {"choices", json::array()}};
  const std::size_t read = asked.work.prompt.size(), written = state.tokens().size();
  if (with_usage) {
    whole["usage"] = {
        {"prompt_tokens", read}, {"completion_tokens", written}, {"total_tokens", read + written}};
  }
  return whole;
}

}  // namespace

refusal refusal::of(const std::exception_ptr& failure) {
  using gantry::errc;
  try {
    std::rethrow_exception(failure);
  } catch (const refusal& known) {
    return known;
  } catch (const gantry::error& cause) {
    const std::error_code code = cause.code();
    if (code == errc::cancelled) return {client_hung_up, "the client hung up"};
    if (code == errc::deadline_exceeded) return {504, "the request missed its deadline"};
    if (code == errc::queue_full) return {429, "too many requests are waiting; try again later"};
    if (code == errc::out_of_memory) return {429, "the device's memory is full; try again later"};
    return {code == errc::device_lost || code == errc::shut_down ? 503U : 500U, cause.what()};
  } catch (const std::exception& cause) {
    return {500, cause.what()};
  }
}

std::string refusal::to_json() const {
  const char* type = status >= 500   ? "server_error"
                     : status == 429 ? "rate_limit_error"
                                     : "invalid_request_error";
  return text_of({{"error",
                   {{"message", what()},
                    {"type", type},
                    {"param", parameter.empty() ? json{} : json(parameter)},
                    {"code", std::to_string(status)}}}});
}

request::request(const model& source, std::string_view body)
    : id{"cmpl-" + std::to_string(random_bits())},
      model_name{source.name},
      created{std::time(nullptr)},
      work{.how = {.temperature = 1, .seed = random_bits()}} {
  // The parser would stop at a NUL, and pass whatever follows it.
  if (const std::size_t at = body.find('\0'); at != std::string_view::npos)
    throw refusal{400, "the body is not JSON: there is a NUL at byte " + std::to_string(at)};
  json fields;
  try {
    fields = json::parse(body);
  } catch (const json::exception& failure) {
    throw refusal{400, "the body is not JSON: " + std::string{failure.what()}.substr(0, 200)};
  }
  if (!fields.is_object()) throw refusal{400, "the body must be a JSON object"};
  for (const auto& [field, value] : fields.get_ref<const json::object_t&>())
    if (!value.is_null()) read_field(*this, source, field, value);
  try {
    check(source, work);
  } catch (const std::invalid_argument& failure) {
    throw refusal{400, failure.what()};
  }
  if (!fields["echo"].is_null() && read_flag(fields["echo"], "echo")) {
    for (const token each : work.prompt) echo += source.words.bytes_of(each);
    echo = text_stream{}.push(echo, true);
  }
}

std::string request::answer(const std::string& text, const completion& state) const {
  json reason;
  if (state.finished()) reason = state.reason() == finish_reason::stop ? "stop" : "length";
  json whole = envelope(*this, state, !stream);
  whole["choices"].push_back(
      json{{"text", text}, {"index", 0}, {"logprobs", nullptr}, {"finish_reason", reason}});
  return text_of(whole);
}

std::string request::usage_event(const completion& state) const {
  return text_of(envelope(*this, state, true));
}

std::string model_list(const model& source) {
  const json only{{"id", source.name}, {"object", "model"}, {"created", 0}, {"owned_by", "local"}};
  return text_of({{"object", "list"}, {"data", json::array({only})}});
}

}  // namespace gpt2::openai

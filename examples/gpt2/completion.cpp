#include "examples/gpt2/completion.hpp"

#include <algorithm>

namespace gpt2 {
namespace {

/// The prompt's last token is left for the first step.
decoder start(const model& source, gantry::job job, const task& work) {
  check(source, work);
  const auto context =
      std::span{work.prompt}.first(std::max<std::size_t>(work.prompt.size(), 1) - 1);
  return {source, std::move(job), context, static_cast<unsigned>(context.size()) + work.max_tokens,
          work.how};
}

}  // namespace

void check(const model& source, const task& work) {
  using std::to_string;
  if (work.max_tokens == 0) throw std::invalid_argument{"max_tokens must be at least 1"};
  if (work.prompt.size() + work.max_tokens > source.sizes.context) {
    throw std::invalid_argument{"the prompt's " + to_string(work.prompt.size()) +
                                " tokens and max_tokens of " + to_string(work.max_tokens) +
                                " exceed the model's context of " +
                                to_string(source.sizes.context)};
  }
  for (const token id : work.prompt) {
    if (id >= source.sizes.vocabulary) {
      throw std::invalid_argument{"the prompt has the token " + to_string(id) +
                                  ", and the vocabulary has " + to_string(source.sizes.vocabulary)};
    }
  }
}

completion::completion(const model& source, gantry::job job, const task& work)
    : model_{source},
      decoder_{start(source, std::move(job), work)},
      text_{work.stops},
      max_tokens_{work.max_tokens},
      last_{work.prompt.empty() ? source.sizes.end_of_text : work.prompt.back()} {}

std::string completion::accept(const std::vector<token>& picked) {
  last_ = picked.at(0);
  tokens_.push_back(last_);
  const bool ended = last_ == model_.sizes.end_of_text, full = tokens_.size() == max_tokens_;
  std::string piece = text_.push(ended ? "" : model_.words.bytes_of(last_), ended || full);
  if (ended || text_.stopped()) {
    reason_ = finish_reason::stop;
  } else if (full) {
    reason_ = finish_reason::length;
  }
  return piece;
}

}  // namespace gpt2

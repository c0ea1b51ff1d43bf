#include "ptx/validate/findings.hpp"

#include <algorithm>
#include <utility>

#include "ptx/spelling.hpp"

namespace gantry::ptx {

std::string sentence(message_parts parts) {
  std::string text;
  for (const std::string_view part : parts) text += excerpt(part);
  return text;
}

findings::findings(const target& judged, isa_version version) : judged_{judged}, version_{version} {
  for (const target& known : known_targets()) {
    if (known.architecture >= 75) candidates_.push_back(known);
  }
}

void findings::add(severity level, location where, std::string message) {
  if (!full()) {
    diagnostics_.push_back({level, where.line, where.column, std::move(message)});
  } else if (overflow_.message.empty() || level > overflow_.severity) {
    overflow_ = {level, where.line, where.column,
                 "more findings follow; the limit is " + std::to_string(max_diagnostics)};
  }
}

void findings::unknown(location where, std::string message) {
  add(version_ > newest_isa ? severity::warning : severity::error, where, std::move(message));
}

void findings::note(const need& wanted) {
  least_isa_ = std::max(least_isa_, wanted.isa);
  if (wanted.specific.empty() && wanted.admits(candidates_.front())) return;
  const auto refused = [&](const target& candidate) { return !wanted.admits(candidate); };
  // Where no target has every feature, the earlier features decide.
  if (!std::ranges::all_of(candidates_, refused)) std::erase_if(candidates_, refused);
}

void findings::report_unmet(location where, std::string_view feature, const need& wanted) {
  if (!wanted.admits(judged_)) {
    error(where, {feature, " requires ", wanted.describe_targets(), ", target is ", judged_.name});
  } else if (version_ < wanted.isa) {
    error(where, {feature, " requires PTX ISA ", to_text(wanted.isa), "+, version is ",
                  to_text(version_)});
  }
}

void findings::require(location where, std::string_view feature, const need& wanted) {
  note(wanted);
  report_unmet(where, feature, wanted);
}

std::vector<diagnostic> findings::sorted() && {
  // Few enough for insertion, which keeps those at one place in their order.
  const auto place = [](const diagnostic& entry) { return std::pair{entry.line, entry.column}; };
  for (auto next = diagnostics_.begin(); next != diagnostics_.end(); ++next) {
    std::rotate(std::ranges::upper_bound(diagnostics_.begin(), next, place(*next), {}, place), next,
                next + 1);
  }
  if (!overflow_.message.empty()) diagnostics_.push_back(std::move(overflow_));
  return std::move(diagnostics_);
}

requirements findings::least() const {
  const target& first = candidates_.front();
  return {first, std::max(first.least_isa, least_isa_)};
}

}  // namespace gantry::ptx

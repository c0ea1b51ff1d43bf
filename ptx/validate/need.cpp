#include "ptx/validate/need.hpp"

#include "ptx/validate/words.hpp"

namespace gantry::ptx {

need::need(std::string_view text) {
  const std::string_view targets = take_until(text, '/');
  architecture = leading_number(targets);
  if (targets.ends_with('a') || targets.ends_with('f')) specific = targets;
  isa.major = leading_number(take_until(text, '.'));
  isa.minor = leading_number(text);
}

bool need::admits(const target& candidate) const noexcept {
  if (specific.empty()) return candidate.architecture >= architecture;
  if (candidate.architecture == unknown_architecture) return true;
  const char suffix = candidate.name.empty() ? '\0' : candidate.name.back();
  if (suffix != 'a' && suffix != 'f') return false;
  // sm_101 is the former name of sm_110, and no part of sm_100's family.
  const unsigned number = candidate.architecture == 101 ? 110 : candidate.architecture;
  for (std::string_view rest = specific; !rest.empty();) {
    const std::string_view entry = take_until(rest, ',');
    const unsigned first = leading_number(entry);
    const bool in_family = number / 10 == first / 10 && number >= first;
    if (entry.ends_with('f') ? in_family : suffix == 'a' && number == first) return true;
  }
  return false;
}

std::string need::describe_targets() const {
  if (specific.empty()) return "sm_" + std::to_string(architecture) + "+";
  std::string text;
  for (std::string_view rest = specific; !rest.empty();) {
    const std::string_view entry = take_until(rest, ',');
    if (!text.empty()) text += rest.empty() ? " or " : ", ";
    text.append("sm_").append(entry);
  }
  return text;
}

bool runs_on(const target& code, const target& device) {
  std::string wanted{code.name.substr(code.name.find('_') + 1)};
  if (code.architecture == 101) wanted.replace(0, 3, "110");
  return need{wanted}.admits(device);
}

}  // namespace gantry::ptx

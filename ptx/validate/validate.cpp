#include "ptx/validate/validate.hpp"

#include "ptx/parser.hpp"

namespace gantry::ptx {
namespace {

std::vector<diagnostic> validate_text(std::string_view text, std::optional<target> instead) {
  try {
    return validate(parse(text), instead);
  } catch (const parse_error& syntax) {
    return {{severity::error, syntax.line(), syntax.column(), std::string{syntax.cause()}}};
  }
}

}  // namespace

std::vector<diagnostic> validate(const unit& source, std::optional<target> instead) {
  if (instead || find_target(source.target)) return {};
  return {{severity::error, 0, 0, "unknown target " + source.target}};
}

requirements least_requirements(const unit& source) {
  const target named = parse_target(source.target);
  return {named, std::max(named.least_isa, source.version)};
}

std::vector<diagnostic> validate(std::string_view text) {
  return validate_text(text, {});
}

std::vector<diagnostic> validate(std::string_view text, const target& instead) {
  return validate_text(text, instead);
}

}  // namespace gantry::ptx

// The toolkit on any text. An exception that is not caught here is a find too.

#include <gantry/ptx/inspect.hpp>

#include <algorithm>

#include "ptx/parser.hpp"
#include "ptx/printer.hpp"
#include "ptx/validate/validate.hpp"
#include "tests/fuzz/promise.hpp"

namespace {

namespace ptx = gantry::ptx;
using gantry::fuzz::promise;

bool is_valid(const std::vector<ptx::diagnostic>& findings) {
  return std::ranges::count(findings, ptx::severity::error, &ptx::diagnostic::severity) == 0;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string_view text{data, size};
  ptx::unit unit;
  try {
    unit = ptx::parse(text);
  } catch (const ptx::parse_error& error) {
    promise(error.line() > 0 && error.line() <= size + 1, "a syntax error is on a line");
    return 0;
  }
  const std::string printed = ptx::print(unit);
  promise(ptx::print(ptx::parse(printed)) == printed, "printed text parses back to the same");

  const bool valid = is_valid(ptx::validate(unit));
  const ptx::report report = ptx::inspect(text);
  promise(valid || report.has_errors(), "inspect reports what validate does");
  if (report.has_errors() || report.copies.candidates.empty()) return 0;
  const std::string rewritten = ptx::rewrite_async_copies(text);
  promise(is_valid(ptx::validate(std::string_view{rewritten})), "rewriting keeps a program valid");
  return 0;
}

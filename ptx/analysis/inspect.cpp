#include <gantry/ptx/inspect.hpp>

#include <algorithm>
#include <map>

#include "ptx/analysis/checked.hpp"
#include "ptx/analysis/copies.hpp"
#include "ptx/analysis/footprint.hpp"
#include "ptx/analysis/occupancy.hpp"
#include "ptx/analysis/pressure.hpp"

namespace gantry::ptx {
namespace analysis {
namespace {

/// `ptxas` needs some registers beyond those that hold values.
constexpr std::uint32_t worrying_pressure = 224;

std::vector<parameter_report> describe_parameters(const function& kernel) {
  std::vector<parameter_report> all;
  std::uint64_t end = 0;
  for (const variable& each : kernel.parameters) {
    std::string type{name_of(each.type)};
    if (each.vector_width > 1) type.insert(0, "v" + std::to_string(each.vector_width) + ".");
    for (const std::uint64_t length : each.dimensions) type += "[" + std::to_string(length) + "]";
    all.push_back({each.name, std::move(type), lay_out(end, each), each.size()});
  }
  return all;
}

/// The product of a directive's numbers, cut to `most`. Zero if the kernel does not have it.
std::uint32_t directive_product(const function& kernel, std::string_view name, std::uint64_t most) {
  const std::vector<std::uint64_t> values = kernel.directive_values(name);
  std::uint64_t product = values.empty() ? 0 : 1;
  for (const std::uint64_t value : values)
    product = std::min(product * std::min(value, most), most);
  return static_cast<std::uint32_t>(product);
}

void add_occupancy(kernel_report& out, const function& kernel, block_needs needs,
                   const std::optional<target>& device) {
  const std::uint32_t required = directive_product(kernel, "reqntid", most_threads + 1);
  const std::uint32_t bound =
      required != 0 ? required : directive_product(kernel, "maxntid", most_threads);
  const std::uint32_t most = directive_product(kernel, "maxnreg", most_registers);
  const std::uint32_t blocks = std::max(1U, directive_product(kernel, "minnctapersm", 32));
  needs.registers = std::min(needs.registers, most != 0 ? most : register_budget(bound, blocks));
  out.registers = needs.registers;
  out.shared_bytes = needs.shared_bytes;
  if (!device || !has_occupancy_limits(*device)) return;

  const auto add = [&](std::uint32_t threads) {
    needs.threads = threads;
    out.occupancy.push_back(estimate_occupancy(*device, needs));
  };
  const std::uint32_t largest = bound != 0 ? bound : most_threads;
  for (const std::uint32_t threads : {32, 64, 128, 256, 512, 768}) {
    if (required == 0 && threads < largest) add(threads);
  }
  add(largest);
}

void warn_of_pressure(report& out, const pressure_finding& found) {
  const std::uint32_t total = found.peaks.total.count;
  if (total < worrying_pressure) return;
  out.diagnostics.push_back(
      {severity::warning, found.worst.line, found.worst.column,
       found.peaks.function + " has about " + std::to_string(total) + " registers live here, " +
           (total > most_registers ? "over" : "near") + " the limit of 255, so ptxas may spill"});
}

void describe_unit(report& out, const unit& source, const std::optional<target>& instead) {
  const requirements least = least_requirements(source);
  out.copies = start_plan(source, instead);
  out.target = out.copies.target;
  out.version = source.version;
  out.least_target = least.least_target.name;
  out.least_isa = least.least_isa;
  out.diagnostics = validate(source, instead);

  const module_variables outside = variables_of(source);
  footprints uses;
  for (const item& entry : source.items) {
    const function* defined = defined_function(entry);
    if (defined == nullptr) continue;
    const flow code = make_flow(*defined, outside);
    const liveness live = find_liveness(code);
    pressure_finding found = find_pressure(code, live);
    warn_of_pressure(out, found);
    uses.add(code, found.peaks.total.count);
    add_to_plan(out.copies, code, find_copies(code, live, out.copies));
    if (defined->is_kernel) {
      out.kernels.push_back({defined->name, defined->where.line, describe_parameters(*defined),
                             std::move(found.peaks)});
    } else {
      out.device_functions.push_back(std::move(found.peaks));
    }
  }
  const std::optional<target> device = instead ? instead : find_target(source.target);
  const std::vector<const function*> kernels = source.kernels();
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    add_occupancy(out.kernels[i], *kernels[i], uses.needs_of(*kernels[i]), device);
  }
}

}  // namespace
}  // namespace analysis

bool report::has_errors() const noexcept {
  return std::ranges::find(diagnostics, severity::error, &diagnostic::severity) !=
         diagnostics.end();
}

report inspect(std::string_view text, const std::optional<target>& instead) {
  report out;
  try {
    analysis::describe_unit(out, parse(text), instead);
  } catch (const parse_error& failure) {
    out = {.diagnostics = std::move(out.diagnostics)};
    out.diagnostics.push_back(
        {severity::error, failure.line(), failure.column(), std::string{failure.cause()}});
  }
  std::multimap<std::pair<std::uint32_t, std::uint32_t>, diagnostic> by_place;
  for (diagnostic& each : out.diagnostics) {
    const std::pair place{each.line, each.column};
    by_place.emplace(place, std::move(each));
  }
  out.diagnostics.clear();
  for (auto& [place, each] : by_place) out.diagnostics.push_back(std::move(each));
  return out;
}

}  // namespace gantry::ptx

#include "cli/inspect_text.hpp"

#include <cmath>
#include <iomanip>

#include "cli/printable.hpp"

namespace gantry::cli {
namespace {

void print_pressure(std::ostream& out, const ptx::register_pressure& pressure) {
  out << "  peak of live registers (an estimate)\n";
  const auto row = [&](const char* name, const ptx::pressure_peak& peak) {
    out << "    " << std::left << std::setw(18) << name << std::right << std::setw(5) << peak.count;
    if (peak.count != 0) out << "  at line " << peak.line;
    out << "\n";
  };
  row("total, as 32-bit", pressure.total);
  for (const auto& [name, peak] : {std::pair{"predicates", pressure.predicates},
                                   {"8-bit and 16-bit", pressure.bits16},
                                   {"32-bit", pressure.bits32},
                                   {"64-bit", pressure.bits64},
                                   {"128-bit", pressure.bits128}}) {
    if (peak.count != 0) row(name, peak);
  }
}

void print_kernel(std::ostream& out, const ptx::kernel_report& kernel) {
  out << "\nkernel " << printable(kernel.name) << ", line " << kernel.line << "\n"
      << (kernel.parameters.empty() ? "  no parameters\n" : "  parameters\n");
  for (const ptx::parameter_report& each : kernel.parameters) {
    out << "    " << std::left << std::setw(8) << each.type << std::right << " at" << std::setw(5)
        << each.offset << "  " << printable(each.name) << "\n";
  }
  print_pressure(out, kernel.pressure);
  if (kernel.occupancy.empty()) return;
  out << "  occupancy with " << kernel.registers << " registers and " << kernel.shared_bytes
      << " bytes of static shared memory\n    threads  blocks  occupancy  limited by\n";
  for (const ptx::occupancy& row : kernel.occupancy) {
    out << std::setw(11) << row.threads << std::setw(8) << row.blocks << std::setw(10)
        << std::lround(100 * row.fraction) << "%  " << name_of(row.limited_by) << "\n";
  }
}

void print_copies(std::ostream& out, const ptx::copy_plan& plan) {
  out << "\ncopy candidates: " << plan.candidates.size() << " (" << printable(plan.target)
      << (plan.has_cp_async ? " has" : " lacks") << " cp.async, and"
      << (plan.has_ldmatrix ? " has" : " lacks") << " ldmatrix)\n";
  for (const ptx::copy_candidate& each : plan.candidates) {
    out << "  " << printable(each.function) << ": " << each.bytes << " bytes from line "
        << each.load_line << " to line " << each.store_line << ", "
        << (each.safe() ? "safe to rewrite" : "not safe: " + printable(each.obstacle)) << "\n";
  }
}

}  // namespace

void print_report(std::ostream& out, const std::string& path, const ptx::report& found) {
  if (found.target.empty()) return;
  out << printable(path) << ": PTX " << name_of(found.version) << ", judged for "
      << printable(found.target) << "\nleast target: " << found.least_target << " with PTX "
      << name_of(found.least_isa) << "\n";
  if (found.kernels.empty()) out << "\nno kernels\n";
  for (const ptx::kernel_report& kernel : found.kernels) print_kernel(out, kernel);
  for (const ptx::register_pressure& each : found.device_functions) {
    out << "\nfunction " << printable(each.function) << "\n";
    print_pressure(out, each);
  }
  print_copies(out, found.copies);
}

void print_diagnostics(std::ostream& out, const std::string& path, const ptx::report& found) {
  for (const ptx::diagnostic& each : found.diagnostics) {
    out << printable(path) << ":" << each.line << ":" << each.column << ": "
        << name_of(each.severity) << ": " << printable(each.message) << "\n";
  }
}

std::string name_of(ptx::isa_version version) {
  return std::to_string(version.major) + "." + std::to_string(version.minor);
}

const char* name_of(ptx::severity severity) {
  return severity == ptx::severity::error ? "error" : "warning";
}

const char* name_of(ptx::occupancy_limit limit) {
  switch (limit) {
    case ptx::occupancy_limit::warps: return "warps";
    case ptx::occupancy_limit::blocks: return "blocks";
    case ptx::occupancy_limit::registers: return "registers";
    case ptx::occupancy_limit::shared_memory: return "shared memory";
    case ptx::occupancy_limit::barriers: return "barriers";
  }
  return "";
}

}  // namespace gantry::cli

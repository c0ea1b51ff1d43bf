#include "emulator/engine/instructions/table.hpp"

#include <stdexcept>

namespace gantry::emulator {

void instruction_table::add(std::string_view stem, std::string_view types,
                            const lane_function& function) {
  if (types.empty()) forms_.emplace(stem, function);
  while (!types.empty()) {
    const std::string_view type = types.substr(0, types.find(' '));
    forms_.emplace(std::string{stem}.append(".").append(type), function);
    types.remove_prefix(std::min(types.size(), type.size() + 1));
  }
}

void instruction_table::add(std::string_view opcode, lowering lower) {
  lowerings_.emplace(opcode, lower);
}

const lane_function* instruction_table::find_function(std::string_view form) const {
  const auto found = forms_.find(form);
  return found == forms_.end() ? nullptr : &found->second;
}

lowering instruction_table::find_lowering(std::string_view opcode) const {
  const auto found = lowerings_.find(opcode);
  return found == lowerings_.end() ? nullptr : found->second;
}

const lane_function& instruction_table::function(std::string_view form) const {
  const lane_function* found = find_function(form);
  if (found == nullptr)
    throw std::logic_error{std::string{"the instruction table lacks "}.append(form)};
  return *found;
}

const instruction_table& instructions() {
  // Never destroyed: decoded kernels point into it, and may still be running as the process exits.
  static const instruction_table* const table = [] {
    auto* made = new instruction_table;
    for (const auto add :
         {add_integer_instructions, add_bit_instructions, add_float_instructions,
          add_comparison_instructions, add_conversion_instructions, add_memory_instructions,
          add_cluster_instructions, add_control_instructions, add_call_instructions,
          add_collective_instructions, add_warpgroup_product_instructions, add_atomic_instructions,
          add_hint_instructions, add_mbarrier_instructions, add_video_instructions,
          add_half_instructions, add_async_copy_instructions, add_matrix_move_instructions,
          add_matrix_product_instructions}) {
      add(*made);
    }
    return made;
  }();
  return *table;
}

}  // namespace gantry::emulator

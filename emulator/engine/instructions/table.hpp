#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "emulator/engine/lane_function.hpp"

namespace gantry::emulator {

class builder;
class instruction_reader;
enum class slot : u32;

/// Emits the operations of one instruction.
using lowering = void (*)(builder&, instruction_reader&);

/// Every instruction that the engine runs. Most are a *form*: a mnemonic, and a function of one
/// lane's values. The rest have a lowering for their opcode. A form whose name starts with '#' is a
/// step that only lowerings use.
class instruction_table {
 public:
  /// Adds `stem.type` for each of the space-separated `types`, or `stem` itself if there are none.
  void add(std::string_view stem, std::string_view types, const lane_function& function);
  void add(std::string_view opcode, lowering lower);

  [[nodiscard]] const lane_function* find_function(std::string_view form) const;
  [[nodiscard]] lowering find_lowering(std::string_view opcode) const;
  /// The form must exist.
  [[nodiscard]] const lane_function& function(std::string_view form) const;

 private:
  struct hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::unordered_map<std::string, lane_function, hash, std::equal_to<>> forms_;
  std::unordered_map<std::string_view, lowering> lowerings_;
};

[[nodiscard]] const instruction_table& instructions();

// One for each file of this folder.
void add_integer_instructions(instruction_table& table);
void add_bit_instructions(instruction_table& table);
void add_float_instructions(instruction_table& table);
void add_comparison_instructions(instruction_table& table);
void add_conversion_instructions(instruction_table& table);
void add_memory_instructions(instruction_table& table);
void add_control_instructions(instruction_table& table);
void add_cluster_instructions(instruction_table& table);
void add_call_instructions(instruction_table& table);
void add_collective_instructions(instruction_table& table);
void add_warpgroup_product_instructions(instruction_table& table);
void add_atomic_instructions(instruction_table& table);
void add_hint_instructions(instruction_table& table);
void add_mbarrier_instructions(instruction_table& table);
void add_video_instructions(instruction_table& table);
void add_half_instructions(instruction_table& table);
void add_async_copy_instructions(instruction_table& table);
void add_matrix_move_instructions(instruction_table& table);
void add_matrix_product_instructions(instruction_table& table);

/// A register that holds a special register such as %tid.x, or nothing if there is no such name.
[[nodiscard]] std::optional<slot> read_special_register(builder& out, std::string_view name);

}  // namespace gantry::emulator

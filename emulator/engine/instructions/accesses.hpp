#pragma once

// What the lowerings of instructions that touch memory share.

#include "emulator/engine/execute/memory_map.hpp"
#include "emulator/engine/execute/transfer.hpp"
#include "emulator/engine/instructions/lowering.hpp"

namespace gantry::emulator {

/// Every scope and every strong order gets the strongest treatment.
ordering take_ordering(instruction_reader& in);

/// An operation whose first source is the address.
operation& emit_access(builder& out, handler execute, const address_operand& address);

/// For an access that takes several operations. Checks the whole of it, and returns a copy of the
/// address that no result can replace.
address_operand checked_address(builder& out, address_operand address, access_kind kind, u32 bytes);

/// Whether this is st.async or red.async, whose last operand is an mbarrier.
bool take_async_completion(instruction_reader& in);
void emit_bytes_complete(builder& out, const address_operand& barrier, u32 bytes);

/// Reads into `old`, and stores `value` if memory equals `expected`. Each may be null.
void emit_atomic_128(builder& out, const address_operand& address, const ptx::operand* old,
                     const ptx::operand* value, const ptx::operand* expected);

}  // namespace gantry::emulator

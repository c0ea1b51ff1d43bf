// The emulator's decoder, which gets whatever parses, valid or not. Nothing is run.

#include <deque>

#include "emulator/engine/engine.hpp"
#include "ptx/parser.hpp"

struct device_full {};

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  namespace emulator = gantry::emulator;
  constexpr std::uint64_t megabyte = 1 << 20;

  // Each has its exact size, so that an initialiser cannot pass its end unseen.
  std::deque<std::vector<std::byte>> variables;
  const auto allocate = [&](std::uint64_t bytes, std::uint64_t /*alignment*/) {
    if (bytes > megabyte || variables.size() == 64) throw device_full{};
    std::byte* const host = variables.emplace_back(bytes).data();
    return emulator::region{variables.size() * megabyte, bytes, host};
  };
  try {
    const gantry::ptx::unit unit = gantry::ptx::parse({data, size});
    const emulator::program_part part{&unit};
    const emulator::loaded_program program{{&part, 1}, true, allocate};
  } catch (const gantry::ptx::parse_error&) {  // NOLINT: a refusal is a right answer.
  } catch (const emulator::load_error&) {      // NOLINT
  } catch (const device_full&) {               // NOLINT
  }
  return 0;
}

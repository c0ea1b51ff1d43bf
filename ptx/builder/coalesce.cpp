#include "ptx/builder/coalesce.hpp"

#include <algorithm>
#include <unordered_map>

namespace gantry::ptx::detail {
namespace {

template <class Visit>
void for_each_name(std::vector<operand>& operands, Visit visit) {
  for (operand& each : operands) {
    visit(each.name);
    for (operand& inner : each.elements) visit(inner.name);
  }
}

/// The builder's instructions write only their first operand.
bool may_write(const instruction& step, const std::string& name) {
  if (step.operands.empty() || step.operands[0].kind == operand_kind::address) return false;
  const operand& first = step.operands[0];
  return first.name == name || std::ranges::count(first.elements, name, &operand::name) > 0;
}

class coalescer {
 public:
  explicit coalescer(std::vector<statement>& body) : body_{body} {
    for (statement& each : body_) {
      auto* step = std::get_if<instruction>(&each);
      if (!step) continue;
      ++mentions_[step->guard];
      for_each_name(step->operands, [&](const std::string& name) { ++mentions_[name]; });
      if (!step->operands.empty()) written_.push_back(step->operands[0].name);
    }
    std::ranges::sort(written_);
  }

  std::vector<std::size_t> run() {
    std::vector<std::size_t> removed;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < body_.size(); ++i) {
      const auto* move = std::get_if<instruction>(&body_[i]);
      if (move && is_copy(*move) && (fold_back(*move, kept) || fold_forward(*move, i))) {
        removed.push_back(i);
      } else if (kept++ != i) {
        body_[kept - 1] = std::move(body_[i]);
      }
    }
    body_.resize(kept);
    return removed;
  }

 private:
  /// From one of the body's own registers to another.
  [[nodiscard]] bool is_copy(const instruction& step) const {
    const auto is_own = [&](const operand& part) {
      return part.name.starts_with('%') && std::ranges::binary_search(written_, part.name);
    };
    return step.opcode == "mov" && std::ranges::all_of(step.operands, is_own);
  }

  /// The instruction before it can write the destination itself.
  bool fold_back(const instruction& move, std::size_t kept) {
    const std::string& source = move.operands[1].name;
    auto* before = kept > 0 ? std::get_if<instruction>(&body_[kept - 1]) : nullptr;
    if (!before || mentions_[source] != 2 || before->operands.size() < 2 ||
        before->operands[0].name != source) {
      return false;
    }
    before->operands[0].name = move.operands[0].name;
    return true;
  }

  /// The destination's one reader can read the source itself.
  bool fold_forward(const instruction& move, std::size_t at) {
    constexpr std::size_t farthest = 64;
    const std::string& copy = move.operands[0].name;
    const std::string& source = move.operands[1].name;
    if (mentions_[copy] != 2) return false;
    for (std::size_t i = at + 1; i < std::min(body_.size(), at + farthest); ++i) {
      auto* step = std::get_if<instruction>(&body_[i]);
      if (!step || step->opcode == "bra" || may_write(*step, copy)) return false;
      bool found = false;
      for_each_name(step->operands, [&](std::string& name) {
        if (name != copy) return;
        name = source;
        found = true;
      });
      if (found || may_write(*step, source)) return found;
    }
    return false;
  }

  std::vector<statement>& body_;
  std::unordered_map<std::string, unsigned> mentions_;
  std::vector<std::string> written_;
};

}  // namespace

std::vector<std::size_t> coalesce_moves(std::vector<statement>& body) {
  return coalescer{body}.run();
}

}  // namespace gantry::ptx::detail

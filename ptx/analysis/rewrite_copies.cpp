// Where a store may also get its value from elsewhere, as in `tile[i] = inside ? a[i] : 0`, the
// load leaves a note: its address, and a flag that every other write to the value clears. The flag
// then picks the copy or the plain store.

#include <map>

#include "ptx/analysis/copies.hpp"

namespace gantry::ptx::analysis {
namespace {

operand named_operand(std::string name) {
  return {.name = std::move(name)};
}

operand number_operand(std::uint64_t value) {
  return {.kind = operand_kind::integer, .value = value};
}

instruction guarded_like(const instruction& model, instruction made) {
  made.guard = model.guard;
  made.guard_negated = model.guard_negated;
  return made;
}

instruction set_flag(const std::string& flag, bool value) {
  return {.opcode = "mov",
          .modifiers = {"pred"},
          .operands = {named_operand(flag), number_operand(value ? 1 : 0)}};
}

class copy_writer {
 public:
  copy_writer(const flow& code, const copy_findings& found, const std::string& prefix)
      : code_{code}, prefix_{prefix}, waits_{place_waits(code, found)} {
    for (const copy& each : found.copies) {
      if (!each.obstacle.empty()) continue;
      by_load_[each.load] = &each;
      // Of several loads for one store, one that asks to bypass the L1 cache speaks for all.
      const copy*& chosen = by_store_[each.store];
      if (chosen == nullptr || bypasses_cache(each)) chosen = &each;
      if (!each.address_lasts) prepare_note(each);
    }
  }

  std::vector<statement> write() && {
    const std::vector<statement>& body = *code_.source->body;
    for (const auto& [value, kept] : notes_) {
      if (!kept.flag.empty()) out_.emplace_back(set_flag(kept.flag, false));
    }
    std::uint32_t next = 1;
    for (const statement& line : body) {
      if (std::holds_alternative<instruction>(line)) {
        write_step(next++);
      } else {
        out_.push_back(line);
      }
    }
    if (waits_.before[next]) write_wait();
    out_.insert(out_.begin(), declarations_.begin(), declarations_.end());
    return std::move(out_);
  }

 private:
  struct note {
    std::string address;
    std::string flag;  ///< Empty if no store needs one.
  };

  [[nodiscard]] bool bypasses_cache(const copy& each) const {
    return has_modifier(*code_.steps[each.load].source, "cg");
  }

  std::string declare(scalar_type type) {
    return declarations_
        .emplace_back(
            variable{.name = prefix_ + std::to_string(declarations_.size()), .type = type})
        .name;
  }

  void prepare_note(const copy& each) {
    note& kept = notes_[each.value];
    if (kept.address.empty()) kept.address = declare(scalar_type::b64);
    if (each.sole_source || !kept.flag.empty()) return;
    kept.flag = declare(scalar_type::pred);
    for (const register_id id : each.value) flags_of_.emplace(id, &kept.flag);
  }

  void write_wait() {
    out_.emplace_back(instruction{.opcode = "cp", .modifiers = {"async", "commit_group"}});
    out_.emplace_back(instruction{
        .opcode = "cp", .modifiers = {"async", "wait_group"}, .operands = {number_operand(0)}});
  }

  void write_step(std::uint32_t index) {
    const step& at = code_.steps[index];
    if (waits_.before[index]) write_wait();
    const auto load = by_load_.find(index);
    const bool is_load = load != by_load_.end();
    const bool sets_flag = is_load && !load->second->sole_source;
    clear_flags(at, sets_flag ? &notes_.at(load->second->value).flag : nullptr);
    if (is_load) {
      if (!load->second->address_lasts) write_note(*at.source, *load->second);
    } else if (const auto store = by_store_.find(index); store != by_store_.end()) {
      write_copy(*at.source, *store->second);
    } else {
      out_.emplace_back(*at.source);
    }
    if (waits_.after[index]) write_wait();
  }

  void clear_flags(const step& at, const std::string* spared) {
    for (const mention& each : code_.mentions_of(at)) {
      if (!each.written) continue;
      for (auto [flag, end] = flags_of_.equal_range(each.id); flag != end; ++flag) {
        if (flag->second == spared) continue;
        out_.emplace_back(guarded_like(*at.source, set_flag(*flag->second, false)));
      }
    }
  }

  void write_note(const instruction& load, const copy& each) {
    const note& kept = notes_.at(each.value);
    const operand& from = load.operands[1].elements[0];
    const operand saved = named_operand(kept.address);
    out_.emplace_back(guarded_like(
        load,
        {.opcode = "mov", .modifiers = {"u64"}, .operands = {saved, named_operand(from.name)}}));
    if (from.value != 0) {
      out_.emplace_back(
          guarded_like(load, {.opcode = "add",
                              .modifiers = {"s64"},
                              .operands = {saved, saved, number_operand(from.value)}}));
    }
    if (!each.sole_source) out_.emplace_back(guarded_like(load, set_flag(kept.flag, true)));
  }

  void write_copy(const instruction& store, const copy& each) {
    operand from = code_.steps[each.load].source->operands[1];
    if (!each.address_lasts) from.elements = {named_operand(notes_.at(each.value).address)};
    instruction async{
        .opcode = "cp",
        .modifiers = {"async", bypasses_cache(each) ? "cg" : "ca", "shared", "global"},
        .operands = {store.operands[0], std::move(from), number_operand(each.bytes)}};
    if (each.sole_source) {
      out_.emplace_back(guarded_like(store, std::move(async)));
      return;
    }
    const std::string& flag = notes_.at(each.value).flag;
    instruction plain = store;
    async.guard = plain.guard = flag;
    plain.guard_negated = true;
    if (!store.guard.empty()) {
      async.guard = guard_both(store, "mov", flag);
      plain.guard = guard_both(store, "not", flag);
      plain.guard_negated = false;
    }
    out_.emplace_back(std::move(async));
    out_.emplace_back(std::move(plain));
  }

  /// A new predicate: `opcode` of the flag where the store runs, and false where it does not.
  std::string guard_both(const instruction& store, const char* opcode, const std::string& flag) {
    std::string both = declare(scalar_type::pred);
    out_.emplace_back(set_flag(both, false));
    out_.emplace_back(
        guarded_like(store, {.opcode = opcode,
                             .modifiers = {"pred"},
                             .operands = {named_operand(both), named_operand(flag)}}));
    return both;
  }

  const flow& code_;
  const std::string& prefix_;
  wait_points waits_;
  std::unordered_map<std::uint32_t, const copy*> by_load_;
  std::unordered_map<std::uint32_t, const copy*> by_store_;
  std::map<std::vector<register_id>, note> notes_;
  std::multimap<register_id, const std::string*> flags_of_;
  std::vector<variable> declarations_;
  std::vector<statement> out_;
};

}  // namespace

std::vector<statement> rewrite_body(const flow& code, const copy_findings& found,
                                    const std::string& prefix) {
  return copy_writer{code, found, prefix}.write();
}

}  // namespace gantry::ptx::analysis

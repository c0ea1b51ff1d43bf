#include "emulator/access_history.hpp"

#include <algorithm>

namespace gantry::emulator {
namespace {

bool is_flag_access(touch how) {
  return how == touch::poll || how == touch::signal;
}

bool is_plain_access(touch how) {
  return how == touch::read || how == touch::write;
}

bool need_order(touch first, touch second) {
  if (is_flag_access(first) || is_flag_access(second)) return false;
  if (first == touch::read && second == touch::read) return false;
  return is_plain_access(first) || is_plain_access(second);
}

/// Two atomic sums, say, tell each other nothing.
bool can_pass_word(touch first, touch second) {
  if (is_plain_access(first) || is_plain_access(second)) return false;
  return first != second || first == touch::compare_and_swap;
}

const char* verb_of(touch how) {
  if (how == touch::read || how == touch::poll) return "reads";
  return how == touch::write || how == touch::signal ? "writes" : "atomically updates";
}

std::uint64_t first_offset(std::uint64_t page, const byte_set& bytes) {
  std::uint64_t index = 0;
  while (!bytes[index]) ++index;
  return page * page_bytes + index;
}

}  // namespace

void touched_bytes::add(touch how, std::uint64_t offset, std::uint64_t bytes) {
  while (bytes != 0) {
    const std::uint64_t start = offset % page_bytes;
    const std::uint64_t count = std::min(bytes, page_bytes - start);
    byte_set& page = pages_[{offset / page_bytes, how}];
    if (count <= 16) {
      for (std::uint64_t i = 0; i < count; ++i) page[start + i] = true;
    } else {
      page |= ~byte_set{} >> (page_bytes - count) << start;
    }
    offset += count;
    bytes -= count;
  }
}

const std::vector<access_history::mark>& access_history::marks_in(std::uint64_t page) const {
  static const auto* const none = new std::vector<mark>;  // Streams outlive statics.
  const auto found = pages_.find(page);
  return found == pages_.end() ? *none : found->second;
}

void access_history::find_partners(const touched_bytes& now, std::set<deed_ref>& partners) const {
  for (const auto& [key, bytes] : now.pages()) {
    const auto [page, how] = key;
    if (is_plain_access(how)) continue;
    for (const mark& old : marks_in(page)) {
      if (can_pass_word(old.how, how) && (old.bytes & bytes).any()) partners.insert(old.by);
    }
  }
}

std::optional<conflict> access_history::check(const touched_bytes& now, const vector_clock& known,
                                              const std::set<deed_ref>& partners) const {
  for (const auto& [key, bytes] : now.pages()) {
    const auto [page, how] = key;
    if (allocated_by && !known.follows(allocated_by->when))
      return conflict{allocated_by, first_offset(page, bytes), "allocates", verb_of(how)};
    if (freed_by) return conflict{freed_by, first_offset(page, bytes), "frees", verb_of(how)};
    for (const mark& old : marks_in(page)) {
      if (!need_order(old.how, how) || known.follows(old.by->when)) continue;
      const byte_set both = old.bytes & bytes;
      if (both.any() && !partners.contains(old.by))
        return conflict{old.by, first_offset(page, both), verb_of(old.how), verb_of(how)};
    }
  }
  return std::nullopt;
}

std::optional<conflict> access_history::check_free(const vector_clock& known) const {
  if (allocated_by && !known.follows(allocated_by->when))
    return conflict{allocated_by, 0, "allocates", "frees"};
  for (const auto& [page, marks] : pages_) {
    for (const mark& old : marks) {
      if (!known.follows(old.by->when))
        return conflict{old.by, first_offset(page, old.bytes), verb_of(old.how), "frees"};
    }
  }
  return std::nullopt;
}

void access_history::record(const touched_bytes& now, const deed_ref& by,
                            const vector_clock& known) {
  for (const auto& [key, bytes] : now.pages()) {
    const auto [page, how] = key;
    std::vector<mark>& marks = pages_[page];
    // Whatever would race with such a mark will race with the new one too.
    for (mark& old : marks) {
      const bool covered = old.how == how || (how == touch::write && !is_flag_access(old.how));
      if (covered && known.follows(old.by->when)) old.bytes &= ~bytes;
    }
    std::erase_if(marks, [](const mark& old) { return old.bytes.none(); });
    if (marks.size() == marks_per_page) marks.erase(marks.begin());
    marks.push_back({by, how, bytes});
  }
}

}  // namespace gantry::emulator

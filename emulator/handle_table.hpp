#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <utility>

#include "emulator/refusal.hpp"

namespace gantry::emulator {

/// A number that no other handle, of any kind, has had. So a stale handle is always caught.
inline std::uintptr_t next_handle_value() {
  static constinit std::uintptr_t last = 0x1000;  // Above the special stream handles.
  return last += 16;
}

/// The objects that handles of one kind stand for. An unknown handle is refused with `Unknown`.
template <class Handle, class T, CUresult Unknown = CUDA_ERROR_INVALID_HANDLE>
class handle_table {
 public:
  static Handle fresh_handle() { return reinterpret_cast<Handle>(next_handle_value()); }

  Handle add(std::shared_ptr<T> object, Handle handle = fresh_handle()) {
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  [[nodiscard]] bool contains(Handle handle) const { return objects_.contains(handle); }

  [[nodiscard]] const std::shared_ptr<T>& at(Handle handle, CUresult otherwise = Unknown) const {
    const auto found = objects_.find(handle);
    require(found != objects_.end(), otherwise);
    return found->second;
  }

  std::shared_ptr<T> take(Handle handle) {
    auto node = objects_.extract(handle);
    require(!node.empty(), Unknown);
    return std::move(node.mapped());
  }

  template <class Predicate>
  void erase_if(Predicate matches) {
    std::erase_if(objects_, [&](const auto& entry) { return matches(*entry.second); });
  }

  [[nodiscard]] std::size_t size() const { return objects_.size(); }
  [[nodiscard]] auto begin() const { return objects_.begin(); }
  [[nodiscard]] auto end() const { return objects_.end(); }

 private:
  std::unordered_map<Handle, std::shared_ptr<T>> objects_;
};

}  // namespace gantry::emulator

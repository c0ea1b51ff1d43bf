#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <utility>

namespace gantry::detail {

/// The base of everything that an operation can own. It starts with one reference.
class counted {
 public:
  counted(const counted&) = delete;
  counted& operator=(const counted&) = delete;

  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release(std::size_t count = 1) noexcept {
    if (references_.fetch_sub(count, std::memory_order_acq_rel) == count) destroy();
  }

  /// Only a hint, unless no other thread has the object.
  [[nodiscard]] std::size_t references() const noexcept { return references_.load(); }

 protected:
  counted() = default;
  virtual ~counted() = default;

 private:
  void destroy() noexcept;

  std::atomic<std::size_t> references_{1};
};

/// One reference to a counted object.
template <class T>
class ref {
 public:
  ref() = default;
  ref(const ref& other) noexcept : ref{share(other.object_)} {}
  ref(ref&& other) noexcept : object_{other.detach()} {}
  template <std::derived_from<T> U>
  ref(ref<U> other) noexcept : object_{other.detach()} {}
  ref& operator=(ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~ref() {
    if (object_) object_->release();
  }

  /// Takes over a reference that the caller has.
  static ref adopt(T* object) noexcept {
    ref result;
    result.object_ = object;
    return result;
  }
  static ref share(T* object) noexcept {
    if (object) object->retain();
    return adopt(object);
  }
  /// Hands the reference to the caller.
  T* detach() noexcept { return std::exchange(object_, nullptr); }

  [[nodiscard]] T* get() const noexcept { return object_; }
  T* operator->() const noexcept { return object_; }
  T& operator*() const noexcept { return *object_; }
  explicit operator bool() const noexcept { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

template <class T, class... Args>
ref<T> make_ref(Args&&... args) {
  return ref<T>::adopt(new T(std::forward<Args>(args)...));
}

/// Any value, made ownable by an operation.
template <class T>
class boxed final : public counted {
 public:
  explicit boxed(T content) : value(std::move(content)) {}
  T value;
};

}  // namespace gantry::detail

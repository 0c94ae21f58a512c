// A flat array: one number in each lane. Operations on it are recorded, and run when it is read.

#ifndef TRACEJIT_JIT_ARRAY_H_
#define TRACEJIT_JIT_ARRAY_H_

#include <tracejit/detail/call.h>
#include <tracejit/traits.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <type_traits>
#include <vector>

namespace tracejit::inline v0 {

// It is a value: a copy shares no later change, and costs no more than a pointer's. An array of one
// lane broadcasts to any width.
template <typename T, Backend B>
class JitArray : public detail::Handle {
 public:
  using Host = detail::HostType<T>;
  using Handle::Handle;

  JitArray() : JitArray(Host()) {}

  // One lane, whose value is built into kernels. Throws for an integer that does not fit.
  template <detail::IsNumber U>
  JitArray(U number) : Handle(detail::Invoke<"convert">(Type(), number)) {}

  // A template, so that a literal 0 is not taken for a pointer.
  template <std::same_as<Host> U>
  JitArray(const U* elements, size_t count)
      : Handle(detail::Invoke<"upload">(Type(), detail::TypeOf<Host>(), elements, count)) {}
  JitArray(std::initializer_list<Host> elements) : JitArray(elements.begin(), elements.size()) {}
  explicit JitArray(const std::vector<Host>& elements)
      : JitArray(&Contiguous(elements)[0], elements.size()) {}

  // Casts each element. A copy to another backend has no derivative.
  template <typename U, Backend Other>
    requires(!std::is_same_v<U, T> || Other != B)
  explicit JitArray(const JitArray<U, Other>& other)
      : Handle(detail::Invoke<"convert">(Type(), other)) {}

  size_t size() const { return detail::Call<size_t, "width">(*this); }

  // These evaluate the array.
  Host operator[](size_t lane) const { return detail::Call<Host, "read">(*this, lane); }
  std::vector<Host> to_vector() const {
    const size_t count = size();
    if constexpr (std::is_same_v<T, bool>) {
      const std::vector<uint8_t> bytes = JitArray<uint8_t, B>(*this).to_vector();
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<Host> elements(count);
      detail::Invoke<"download">(*this, detail::TypeOf<Host>(), elements.data(), count);
      return elements;
    }
  }
  // Throws unless it has one lane.
  explicit operator bool() const
    requires std::is_same_v<T, bool>
  {
    return detail::Call<bool, "item">(detail::TypeOf<bool>(), *this);
  }

 private:
  using Type = detail::TypeOf<JitArray>;

  // A std::vector<bool> has no elements in memory.
  static auto Contiguous(const std::vector<Host>& elements) {
    if constexpr (std::is_same_v<T, bool>) {
      auto copy = std::make_unique<bool[]>(elements.size() + 1);
      std::copy(elements.begin(), elements.end(), copy.get());
      return copy;
    } else {
      static constexpr Host kNothing = {};
      return elements.empty() ? &kNothing : elements.data();
    }
  }
};

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_JIT_ARRAY_H_

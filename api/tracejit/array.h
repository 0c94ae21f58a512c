// Vectors, matrices, complex numbers and quaternions, whose entries are plain numbers, flat arrays
// or vectors.

#ifndef TRACEJIT_ARRAY_H_
#define TRACEJIT_ARRAY_H_

#include <tracejit/traits.h>

#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace tracejit::inline v0 {

// Use it under the four names below.
template <typename T, size_t N, capi::Form F>
class Nested {
  static_assert(Numeric<T> && !detail::IsTensor<T> && N > 0,
                "tracejit: it needs one or more entries that are numbers, flat arrays or vectors.");

 public:
  using Entry = T;
  static constexpr size_t kSize = N;

  // Zeros.
  Nested() : entries_{} {}

  // One value for each entry, or each row of a matrix.
  template <typename... Entries>
    requires(sizeof...(Entries) == N && N > 1 && (std::is_convertible_v<Entries, T> && ...))
  Nested(Entries&&... entries) : entries_{{Converted(std::forward<Entries>(entries))...}} {}

  // All entries of a matrix, row by row.
  template <Numeric... Entries>
    requires(F == capi::Form::kMatrix && N > 1 && sizeof...(Entries) == N * N)
  Nested(const Entries&... entries)
      : Nested(
            Generator(),
            [all = Nested<typename T::Entry, N * N, capi::Form::kVector>(entries...)](size_t row) {
              return T::generate([&](size_t column) { return all[(row * N) + column]; });
            }) {}

  // The value in each entry of a vector, on the diagonal of a matrix, or as the real part.
  template <Numeric U>
    requires(detail::kDepth<U> + (F == capi::Form::kMatrix) <= detail::kDepth<T> &&
             std::is_constructible_v<T, const U&>)
  explicit(!std::is_convertible_v<const U&, T>) Nested(const U& value)
      : Nested(Generator(), [&](size_t i) { return Spread(value, i); }) {}

  // Converts each entry.
  template <typename U, capi::Form Other>
    requires(detail::kDepth<U> == detail::kDepth<T> && (Other != F || !std::is_same_v<U, T>) &&
             std::is_constructible_v<T, const U&>)
  explicit(Other != F || !std::is_convertible_v<const U&, T>)
      Nested(const Nested<U, N, Other>& other)
      : Nested(Generator(), [&](size_t i) { return T(other[i]); }) {}

  // From `entry(0)` to `entry(N - 1)`, which are called in that order.
  template <typename Function>
  static Nested generate(const Function& entry) {
    return Nested(Generator(), entry);
  }

  static constexpr size_t size() { return N; }
  T& operator[](size_t i) { return entries_[i]; }
  const T& operator[](size_t i) const { return entries_[i]; }
  auto begin() { return entries_.begin(); }
  auto begin() const { return entries_.begin(); }
  auto end() { return entries_.end(); }
  auto end() const { return entries_.end(); }

#define TRACEJIT_ENTRY(name, position)               \
  T& name() { return std::get<position>(entries_); } \
  const T& name() const { return std::get<position>(entries_); }
  TRACEJIT_ENTRY(x, 0)
  TRACEJIT_ENTRY(y, 1)
  TRACEJIT_ENTRY(z, 2)
  TRACEJIT_ENTRY(w, 3)
#undef TRACEJIT_ENTRY

 private:
  struct Generator {};

  template <typename Function>
  Nested(Generator, const Function& entry) : Nested(entry, std::make_index_sequence<N>(), 0) {}
  template <typename Function, size_t... kPositions>
  Nested(const Function& entry, std::index_sequence<kPositions...>, int)
      : entries_{{static_cast<T>(entry(kPositions))...}} {}

  template <typename U>
  static T Converted(U&& value) {
    return static_cast<T>(std::forward<U>(value));
  }

  template <typename U>
  static T Spread(const U& value, [[maybe_unused]] size_t i) {
    if constexpr (F == capi::Form::kMatrix) {
      using Cell = typename T::Entry;
      return T::generate([&](size_t column) { return column == i ? Cell(value) : Cell(); });
    } else if constexpr (F == capi::Form::kVector) {
      return T(value);
    } else {
      return i == (F == capi::Form::kComplex ? 0 : 3) ? T(value) : T();
    }
  }

  std::array<T, N> entries_;
};

// Its arithmetic goes entry by entry.
template <typename T, size_t N>
using Array = Nested<T, N, capi::Form::kVector>;

// A list of rows. `*` is the product with a matrix or a vector.
template <typename T, size_t N>
using Matrix = Nested<Array<T, N>, N, capi::Form::kMatrix>;

// The real part, then the imaginary one.
template <typename T>
using Complex = Nested<T, 2, capi::Form::kComplex>;

// The parts i, j and k, then the real one.
template <typename T>
using Quaternion = Nested<T, 4, capi::Form::kQuaternion>;

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_ARRAY_H_

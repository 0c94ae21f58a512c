// Makes arrays. For plain types each function gives the first lane.

#ifndef TRACEJIT_CREATE_H_
#define TRACEJIT_CREATE_H_

#include <tracejit/detail/call.h>
#include <tracejit/jit_array.h>
#include <tracejit/traits.h>
#include <tracejit/tree.h>

#include <cstddef>
#include <cstdint>

namespace tracejit::inline v0 {

// Any tree, with zeros in `width` lanes. Pointers are null.
template <detail::IsTree Tree>
Tree zeros(size_t width = 1) {
  Tree tree{};
  detail::Visit(
      [&]<typename T>(T& leaf) {
        if constexpr (detail::IsHandle<T>) {
          leaf = detail::Call<T, "full">(detail::TypeOf<T>(), false, width);
        } else {
          leaf = T();
        }
      },
      tree);
  return tree;
}

// `value` in each element, those of a matrix too.
template <Numeric T>
T full(detail::HostType<scalar_t<T>> value, [[maybe_unused]] size_t width = 1) {
  if constexpr (detail::IsNested<T>) {
    return T::generate([&](size_t) { return full<typename T::Entry>(value, width); });
  } else if constexpr (Traced<T>) {
    return detail::Call<T, "full">(detail::TypeOf<T>(), value, width);
  } else {
    return value;
  }
}

// The same, but kernels take the value as an argument, so that another compiles nothing.
template <Numeric T>
T opaque(detail::HostType<scalar_t<T>> value, size_t width = 1) {
  T array = full<T>(value, width);
  if constexpr (Traced<T>) detail::Invoke<"make_opaque">(detail::Flatten(array));
  return array;
}

template <Numeric T>
  requires(!detail::IsNested<T>)
T arange(int64_t start, [[maybe_unused]] int64_t stop, [[maybe_unused]] int64_t step = 1) {
  if constexpr (Traced<T>) {
    return detail::Call<T, "arange">(detail::TypeOf<T>(), start, stop, step);
  } else {
    return static_cast<T>(start);
  }
}

template <Numeric T>
T arange(int64_t count) {
  return arange<T>(0, count);
}

template <Floating T>
  requires(!detail::IsNested<T>)
T linspace(double start, [[maybe_unused]] double stop, [[maybe_unused]] int64_t count,
           [[maybe_unused]] bool endpoint = true) {
  if constexpr (Traced<T>) {
    return detail::Call<T, "linspace">(detail::TypeOf<T>(), start, stop, count, endpoint);
  } else {
    return static_cast<T>(start);
  }
}

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_CREATE_H_

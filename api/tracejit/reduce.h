// Reductions. Each takes the entries of a vector, the lanes of a flat array, or all of a tensor. A
// plain number is one lane. Reduced lanes leave an array of one, which is still pending.

#ifndef TRACEJIT_REDUCE_H_
#define TRACEJIT_REDUCE_H_

#include <tracejit/detail/call.h>
#include <tracejit/math.h>
#include <tracejit/operators.h>
#include <tracejit/traits.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tracejit::inline v0 {

// How a reduction or a scatter combines elements.
enum class ReduceOp : uint8_t { kAdd = 1, kMul, kMin, kMax, kAnd, kOr };

namespace detail {

template <typename T>
struct Reduction {
  using type = T;
};
template <IsNested T>
struct Reduction<T> {
  using type = typename T::Entry;
};
template <typename T>
using Reduced = typename Reduction<T>::type;

// No axes stand for the default ones.
using AxisList = std::vector<int64_t>;

template <ReduceOp kOp, typename A, typename B>
A Combine(const A& a, const B& b) {
  if constexpr (kOp == ReduceOp::kAdd) return static_cast<A>(a + b);
  if constexpr (kOp == ReduceOp::kMul) return static_cast<A>(a * b);
  if constexpr (kOp == ReduceOp::kMin) return static_cast<A>(minimum(a, b));
  if constexpr (kOp == ReduceOp::kMax) return static_cast<A>(maximum(a, b));
  if constexpr (kOp == ReduceOp::kAnd) return static_cast<A>(a & b);
  if constexpr (kOp == ReduceOp::kOr) return static_cast<A>(a | b);
}

template <Name kName, ReduceOp kOp, typename T>
Reduced<T> Reduce(const T& a) {
  if constexpr (Traced<T>) {
    return Call<Reduced<T>, kName>(a, AxisList(), false);
  } else if constexpr (IsNested<T>) {
    Reduced<T> total = a[0];
    for (size_t i = 1; i < T::kSize; ++i) total = Combine<kOp>(total, a[i]);
    return total;
  } else {
    return a;
  }
}

}  // namespace detail

#define TRACEJIT_REDUCTION(Concept, name, op)      \
  template <Concept T>                             \
  detail::Reduced<T> name(const T& a) {            \
    return detail::Reduce<#name, ReduceOp::op>(a); \
  }
TRACEJIT_REDUCTION(Numeric, sum, kAdd)
TRACEJIT_REDUCTION(Numeric, prod, kMul)
TRACEJIT_REDUCTION(Numeric, min, kMin)
TRACEJIT_REDUCTION(Numeric, max, kMax)
TRACEJIT_REDUCTION(Boolean, all, kAnd)
TRACEJIT_REDUCTION(Boolean, any, kOr)
#undef TRACEJIT_REDUCTION

template <Boolean T>
detail::Reduced<T> none(const T& mask) {
  return !any(mask);
}

template <Boolean T>
detail::Reduced<uint32_array_t<T>> count(const T& mask) {
  return sum(uint32_array_t<T>(mask));
}

template <Floating T>
detail::Reduced<T> mean(const T& a) {
  if constexpr (Traced<T>) {
    return detail::Call<detail::Reduced<T>, "mean">(a, detail::AxisList(), false);
  } else if constexpr (detail::IsNested<T>) {
    return sum(a) / static_cast<scalar_t<T>>(T::kSize);
  } else {
    return a;
  }
}

// Running sums along the lanes, or along one axis of a tensor. Only `cumsum` includes each element
// in its own sum.
template <detail::IsHandle T>
T cumsum(const T& a, int64_t axis = 0) {
  return detail::Call<T, "cumsum">(a, axis, false);
}
template <detail::IsHandle T>
T prefix_sum(const T& a, int64_t axis = 0) {
  return detail::Call<T, "cumsum">(a, axis, true);
}

// The sum of each run of `size` lanes.
template <Traced T>
T block_sum(const T& a, size_t size) {
  return detail::Call<T, "block_sum">(a, size);
}

// Stable, along the lanes or one axis of a tensor. NaN counts as the largest value.
template <detail::IsHandle T>
T sort(const T& a, int64_t axis = -1, bool descending = false) {
  return detail::Call<T, "sort">(a, axis, descending);
}
template <detail::IsHandle T>
uint32_array_t<T> argsort(const T& a, int64_t axis = -1, bool descending = false) {
  return detail::Call<uint32_array_t<T>, "argsort">(a, axis, descending);
}

// The positions of the true lanes. It evaluates `mask`.
template <Backend B>
JitArray<uint32_t, B> compress(const JitArray<bool, B>& mask) {
  return detail::Call<JitArray<uint32_t, B>, "compress">(mask);
}

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_REDUCE_H_

// A ReduceOp on native types, and help with tables of functions for each op and type.

#ifndef BACKENDS_CPU_SIMD_COMBINE_H_
#define BACKENDS_CPU_SIMD_COMBINE_H_

#include <array>
#include <cstddef>
#include <limits>
#include <type_traits>
#include <utility>

#include "ir/base/op.h"
#include "ir/base/primitives.h"
#include "ir/base/type.h"

namespace tracejit::cpu {

inline constexpr int kReduceOpCount = static_cast<int>(ReduceOp::kOr) + 1;

// Calls `visitor.operator()<value>()` for the first `kCount` values of an enum.
template <typename Enum, size_t kCount, typename Visitor>
constexpr void ForEachConstant(Visitor visitor) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    (visitor.template operator()<static_cast<Enum>(kIndex)>(), ...);
  }(std::make_index_sequence<kCount>());
}

constexpr bool CanCombine(ReduceOp op, Type type) {
  return op != ReduceOp::kNone && IsIn(type, Info(CombiningOp(op)).types);
}

// The type that can stand in for T under `op`, so that the two share their code.
template <ReduceOp op, typename T>
using Combined =
    std::conditional_t<std::is_integral_v<T> && op != ReduceOp::kMin && op != ReduceOp::kMax,
                       primitives::Unsigned<T>, T>;

// `table[op][type]` is `make.operator()<op, Combined<op, Native<type>>>()`, or empty if the op does
// not accept the type or that is Float16.
template <typename Entry>
using CombineTable = std::array<std::array<Entry, kTypeCount>, kReduceOpCount>;

template <typename Entry, typename Make>
constexpr CombineTable<Entry> MakeCombineTable(Make make) {
  CombineTable<Entry> table = {};
  ForEachConstant<ReduceOp, kReduceOpCount>([&]<ReduceOp op>() {
    ForEachConstant<Type, kTypeCount>([&]<Type type>() {
      if constexpr (CanCombine(op, type) && type != Type::kFloat16) {
        table[static_cast<size_t>(op)][static_cast<size_t>(type)] =
            make.template operator()<op, Combined<op, primitives::Native<type>>>();
      }
    });
  });
  return table;
}

// As Identity() of ir/base/scalar.h. T is not Half.
template <ReduceOp op, typename T>
constexpr T IdentityOf() {
  using Limits = std::numeric_limits<T>;
  if constexpr (op == ReduceOp::kMin) {
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  } else if constexpr (op == ReduceOp::kMax) {
    return Limits::has_infinity ? -Limits::infinity() : Limits::min();
  } else if constexpr (op == ReduceOp::kAnd && std::is_integral_v<T>) {
    return static_cast<T>(-1);
  } else {
    return static_cast<T>(op == ReduceOp::kMul || op == ReduceOp::kAnd);
  }
}

template <ReduceOp op, typename T>
[[gnu::always_inline]] inline T Combine(T total, T value) {
  if constexpr (op == ReduceOp::kNone) {
    return value;
  } else {
    return primitives::Apply<CombiningOp(op)>(total, value);
  }
}

// Combines each of `values` into its own total.
template <ReduceOp op, size_t kLanes, typename T>
[[gnu::always_inline]] inline void CombineLanes(T* totals, const T* values) {
#pragma omp simd
  for (size_t i = 0; i < kLanes; ++i) totals[i] = Combine<op>(totals[i], values[i]);
}

// Combines the upper half of `totals` into the lower until one is left, and returns it.
template <ReduceOp op, size_t kLanes, typename T>
[[gnu::always_inline]] inline T FoldLanes(T* totals) {
  if constexpr (kLanes == 1) {
    return totals[0];
  } else {
    CombineLanes<op, kLanes / 2>(totals, totals + kLanes / 2);
    return FoldLanes<op, kLanes / 2>(totals);
  }
}

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_SIMD_COMBINE_H_

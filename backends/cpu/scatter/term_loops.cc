#include "backends/cpu/scatter/term_loops.h"

#include <array>
#include <bit>

#include "backends/cpu/scatter/combine_atomically.h"
#include "backends/cpu/simd/combine.h"
#include "ir/base/primitives.h"

namespace tracejit::cpu {
namespace {

template <ReduceOp op, typename T>
void CombineTerms(void* elements, const uint32_t* indices, const void* values, size_t count) {
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) {
    T& element = static_cast<T*>(elements)[indices[i]];
    element = Combine<op>(element, static_cast<const T*>(values)[i]);
  }
}

template <ReduceOp op, typename T>
void CombineTermsAtomically(void* elements, const uint32_t* indices, const void* values,
                            uint32_t mask) {
  for (; mask != 0; mask &= mask - 1) {
    const int lane = std::countr_zero(mask);
    CombineAtomically<op>(static_cast<T*>(elements)[indices[lane]],
                          static_cast<const T*>(values)[lane]);
  }
}

constexpr auto kLoops = [] {
  CombineTable<TermLoops> table = {};
  ForEachConstant<Type, kTypeCount>([&]<Type type>() {
    ForEachConstant<ReduceOp, kReduceOpCount>([&]<ReduceOp op>() {
      if constexpr (CanCombine(op, type)) {
        using T = Combined<op, primitives::Native<type>>;
        table[static_cast<size_t>(op)][static_cast<size_t>(type)] = {
            &CombineTerms<op, T>, &CombineTermsAtomically<op, T>};
      }
    });
  });
  return table;
}();

}  // namespace

const TermLoops& TermLoopsFor(ReduceOp op, Type type) {
  return kLoops[static_cast<size_t>(op)][static_cast<size_t>(type)];
}

}  // namespace tracejit::cpu

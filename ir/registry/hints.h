// What tracing notes about nodes for the sake of speed alone.

#ifndef IR_REGISTRY_HINTS_H_
#define IR_REGISTRY_HINTS_H_

#include <atomic>
#include <cstdint>

#include "ir/registry/node.h"

namespace tracejit {

// In the bits of a kGather: it reads a small part of a large array.
inline constexpr uint32_t kNarrow = 1;

inline constexpr uint32_t kDeepestShortFormula = 16;

// Index arithmetic that is quicker to repeat than to load, and whose meaning a buffer would hide.
inline bool IsShortFormula(Type type, uint32_t depth) {
  return SizeOf(type) <= 4 && !IsFloat(type) && depth <= kDeepestShortFormula;
}

inline bool IsShortFormula(const Node& node) {
  if (node.op == Op::kLiteral) return true;
  return node.is_formula && node.op != Op::kData &&
         IsShortFormula(node.type, node.depth.load(std::memory_order_relaxed));
}

}  // namespace tracejit

#endif  // IR_REGISTRY_HINTS_H_

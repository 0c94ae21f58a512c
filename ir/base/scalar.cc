#include "ir/base/scalar.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/base/primitives.h"
#include "ir/base/type.h"

namespace tracejit {
namespace {

using primitives::Apply;
using primitives::Cast;
using primitives::Dispatch;
using primitives::FromBits;
using primitives::ToBits;

using Evaluator = Bits (*)(Type result, Bits a, Bits b, Bits c);

template <Op op, typename T>
Bits ApplyTyped(Type result, Bits a, Bits b, Bits c) {
  if constexpr (op == Op::kCast) {
    return Dispatch(result, [a]<typename To>(To) { return ToBits(Cast<To>(FromBits<T>(a))); });
  } else if constexpr (op == Op::kBitcast) {
    return a;
  } else if constexpr (op == Op::kSelect) {
    return a != 0 ? b : c;
  } else if constexpr (Info(op).arity == 1) {
    return ToBits(Apply<op>(FromBits<T>(a)));
  } else if constexpr (Info(op).arity == 2) {
    return ToBits(Apply<op>(FromBits<T>(a), FromBits<T>(b)));
  } else {
    return ToBits(Apply<op>(FromBits<T>(a), FromBits<T>(b), FromBits<T>(c)));
  }
}

template <Op op>
constexpr std::array<Evaluator, kTypeCount> MakeRow() {
  std::array<Evaluator, kTypeCount> row = {};
  if constexpr (Info(op).kind == OpKind::kPrimitive) {
    for (int type = 0; type < kTypeCount; ++type) {
      row[type] = Dispatch(static_cast<Type>(type), []<typename T>(T) -> Evaluator {
        if constexpr (primitives::kAccepts<op, T>) return ApplyTyped<op, T>;
        return nullptr;
      });
    }
  }
  return row;
}

// Indexed by op and type; null where there is no such primitive.
constexpr auto kFunctions = []<size_t... ops>(std::index_sequence<ops...>) {
  return std::array{MakeRow<static_cast<Op>(ops)>()...};
}(std::make_index_sequence<kOpCount>());

}  // namespace

Bits ApplyPrimitive(Op op, Type type, Type result, Bits a, Bits b, Bits c) {
  const Evaluator function = kFunctions[static_cast<int>(op)][static_cast<int>(type)];
  if (function == nullptr) FailInternal(Name(op), " is not a primitive on ", Name(type));
  return function(result, a, b, c);
}

Bits FromDouble(Type type, double value) {
  return ApplyTyped<Op::kCast, double>(type, ToBits(value), 0, 0);
}

Bits FromInt(Type type, int64_t value) {
  return ApplyTyped<Op::kCast, int64_t>(type, ToBits(value), 0, 0);
}

double ToDouble(Type type, Bits bits) {
  return Dispatch(type, [bits]<typename T>(T) { return Cast<double>(FromBits<T>(bits)); });
}

int64_t ToInt(Type type, Bits bits) {
  return Dispatch(type, [bits]<typename T>(T) { return Cast<int64_t>(FromBits<T>(bits)); });
}

Bits Identity(ReduceOp op, Type type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (op) {
    case ReduceOp::kMul: return FromInt(type, 1);
    // The cast saturates, which gives the integers' limits.
    case ReduceOp::kMin: return FromDouble(type, kInfinity);
    case ReduceOp::kMax: return type == Type::kBool ? 0 : FromDouble(type, -kInfinity);
    case ReduceOp::kAnd: return type == Type::kBool ? 1 : FromInt(UnsignedLike(type), -1);
    default: return 0;
  }
}

}  // namespace tracejit

#include "ir/trace/builder.h"

#include <array>
#include <cmath>
#include <utility>

#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/base/scalar.h"
#include "ir/registry/scope.h"
#include "ir/trace/fast_math.h"
#include "ir/trace/fold.h"

namespace tracejit::trace {
namespace {

// The name of the op, as the user knows it.
const char* CallName(Op op) { return op == Op::kMerge ? "if_stmt" : Name(op); }

[[gnu::noinline]] Scope* LaneScope(absl::string_view call, const Var& operand) {
  Scope* scope = UsableScope(operand.scope());
  if (operand.node()->is_version && operand.length() == 0 && Scope::BodyOf(scope) != nullptr) {
    Fail(ErrorKind::kRuntime, "tracejit.", call,
         "(): a symbolic loop writes to elements of this array, so inside the loop it can be read "
         "only by gather() or an index. Otherwise use scan() or iterate().");
  }
  return scope;
}

// `call` gives the name for messages. Most calls need none, and are spared measuring it.
template <typename CallNamer>
[[gnu::always_inline]] inline NodeSpec CheckLanes(CallNamer call,
                                                  absl::Span<const Var* const> operands) {
  NodeSpec spec;
  spec.backend = operands[0]->backend();
  for (const Var* operand : operands) {
    if (operand->backend() != spec.backend) [[unlikely]] {
      Fail(ErrorKind::kRuntime, "tracejit.", call(), "(): the operands are on different backends, ",
           Name(spec.backend), " and ", Name(operand->backend()), ". Convert one of them first.");
    }
    if (operand->free_width() != 1 && operand->free_width() != spec.width) {
      spec.width = spec.width == 1 ? operand->free_width()
                                   : CommonWidth(call(), spec.width, operand->free_width());
    }
    if (operand->scope() != nullptr) [[unlikely]] {
      spec.scope = Scope::Deeper(spec.scope, LaneScope(call(), *operand));
    }
  }
  return spec;
}

[[gnu::always_inline]] inline void CheckType(Op op, const Var& a) {
  if (!IsIn(a.type(), Info(op).types)) [[unlikely]] {
    Fail(ErrorKind::kType, "tracejit.", CallName(op), "(): ", Name(a.type()),
         " operands are not supported. Cast them first.");
  }
}

[[gnu::always_inline]] inline void CheckSameType(Op op, const Var& a, const Var& b) {
  if (a.type() != b.type()) [[unlikely]] {
    Fail(ErrorKind::kType, "tracejit.", CallName(op), "(): the operands have different types, ",
         Name(a.type()), " and ", Name(b.type()), ". Cast one of them first.");
  }
}

// A copy is never made faster than its original.
template <size_t kCount>
[[gnu::always_inline]] inline Var Record(Op op, Type type,
                                         const std::array<const Var*, kCount>& operands,
                                         bool is_copy = false) {
  NodeSpec spec = CheckLanes([op] { return CallName(op); }, operands);
  spec.op = op;
  spec.type = type;

  std::array<Node*, kCount> nodes;
  bool has_literal = false;
  for (size_t i = 0; i < kCount; ++i) {
    nodes[i] = operands[i]->node();
    has_literal |= nodes[i]->is_literal;
  }
  const uint32_t flags = trace_state.flags;
  const bool may_fold = (flags & static_cast<uint32_t>(Flag::kConstantPropagation)) != 0 ||
                        spec.backend == BackendId::kScalar || !trace_state.strict;
  if ((has_literal || kCount == 3) && may_fold) {
    const Folded folded = Fold(spec, operands);
    if (folded.kind == Folded::Kind::kLiteral) {
      return Literal(spec.backend, type, folded.value, Extent::Free(spec.width));
    }
    if (folded.kind == Folded::Kind::kOperand) {
      const Var& same = *operands[folded.value];
      const bool stays_usable =
          same.scope() == nullptr || UsableScope(same.scope()) == same.scope();
      return Broadcast(stays_usable ? same : MoveTo(same, spec.scope), Extent::Free(spec.width));
    }
  }
  if (kCount < 3 && HasFastMath(spec.backend) && !is_copy) [[unlikely]] {
    if (Var faster = RecordFaster(spec, nodes)) return faster;
  }
  if ((flags & static_cast<uint32_t>(Flag::kValueNumbering)) == 0) return Graph().Add(spec, nodes);
  return Graph::LockAndFindOrAdd(spec, nodes);
}

// Whether a plain product might differ from zero where `seed` is zero.
bool NeedsScale(const Var& seed, const Var& factor) {
  if (seed.Is(0)) return true;
  if (seed.is_literal() && ToDouble(seed.type(), seed.literal()) != 0) return false;
  return !factor.is_literal() || !std::isfinite(ToDouble(factor.type(), factor.literal()));
}

// The reciprocal of `divisor` if it is a literal power of two with an exact one, and otherwise 0.
double ExactReciprocal(const Var& divisor) {
  if (!divisor.is_literal() || !IsFloat(divisor.type())) return 0;
  int exponent = 0;
  const double value = ToDouble(divisor.type(), divisor.literal());
  return std::abs(std::frexp(value, &exponent)) == 0.5 && std::abs(exponent) < 14 ? 1 / value : 0;
}

NodeSpec SpecLike(Op op, const Var& like) {
  return {.op = op, .type = like.type(), .backend = like.backend(), .width = like.free_width()};
}

// Further modes of a kCopy, which are opaque too.
constexpr uint8_t kArgumentCopy = kOpaque + 1;
constexpr uint8_t kExposedCopy = kOpaque + 2;

Var NewCopy(const Var& a, uint8_t mode) {
  NodeSpec spec = SpecLike(Op::kCopy, a);
  spec.mode = mode;
  if (a.scope() != nullptr) spec.scope = LaneScope("copy", a);
  return Graph().Add(spec, {a.node()});
}

}  // namespace

uint32_t CheckedWidth(uint64_t width) {
  if (width > kMaxWidth) {
    Fail(ErrorKind::kValue, "tracejit: an array of ", width, " elements is above the limit of ",
         kMaxWidth, ". Split the work into batches.");
  }
  return static_cast<uint32_t>(width);
}

uint32_t CommonWidth(absl::string_view call, uint32_t a, uint32_t b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  Fail(ErrorKind::kRuntime, "tracejit.", call, "(): the operands have incompatible sizes, ", a,
       " and ", b, ". Sizes must be equal, or 1.");
}

NodeSpec LaneSpec(absl::string_view call, absl::Span<const Var* const> operands) {
  return CheckLanes([call] { return call; }, operands);
}

Var Literal(BackendId backend, Type type, Bits bits, Extent width) {
  const NodeSpec spec = {
      .op = Op::kLiteral, .type = type, .backend = backend, .width = width.count(), .bits = bits};
  return Graph().FindOrAdd(spec, {});
}

Var LiteralLike(const Var& like, double value) {
  return Literal(like.backend(), like.type(), FromDouble(like.type(), value));
}

Var ZerosLike(const Var& like) {
  Var zeros = Literal(like.backend(), like.type(), 0, Extent::Free(like.free_width()));
  if (like.length() == 0) return zeros;
  NodeSpec spec = SpecLike(Op::kLocalFill, like);
  spec.length = like.length();
  spec.is_version = true;
  return Graph().Add(spec, {zeros.node()});
}

Var Argument(BackendId backend, Type type, Bits bits) {
  Var var = Graph().Add({.op = Op::kArgument, .type = type, .backend = backend, .bits = bits}, {});
  if (trace_state.observer != nullptr) trace_state.observer->OnConstant(var);
  return var;
}

Var WidthArgument(BackendId backend, Extent width) {
  const NodeSpec spec = {.op = Op::kArgument,
                         .type = Type::kUInt32,
                         .backend = backend,
                         .mode = kHoldsWidth,
                         .bits = width.count()};
  return Graph().FindOrAdd(spec, {});
}

Var Lanes(BackendId backend, Extent width) {
  if (width.count() <= 1) return Literal(backend, Type::kUInt32, 0, width);
  const NodeSpec spec = {
      .op = Op::kLane, .type = Type::kUInt32, .backend = backend, .width = width.count()};
  return Graph().FindOrAdd(spec, {});
}

Var FromBuffer(BackendId backend, Type type, uint32_t width, Ref<Buffer> buffer) {
  const NodeSpec spec = {.op = Op::kData, .type = type, .backend = backend, .width = width};
  Var var = Graph().AddData(spec, std::move(buffer));
  if (trace_state.observer != nullptr) trace_state.observer->OnConstant(var);
  return var;
}

Var Apply(Op op, const Var& a) {
  CheckType(op, a);
  return Record<1>(op, a.type(), {&a});
}

Var Apply(Op op, const Var& a, const Var& b) {
  CheckSameType(op, a, b);
  CheckType(op, a);
  if (op == Op::kScale) {
    if (!NeedsScale(a, b)) op = Op::kMul;
  } else if (op == Op::kDiv && b.is_literal() && b.free_width() == 1) {
    if (const double factor = ExactReciprocal(b); factor != 0) {
      return Apply(Op::kMul, a, LiteralLike(b, factor));
    }
  }
  return Record<2>(op, IsComparison(op) ? Type::kBool : a.type(), {&a, &b});
}

Var Apply(Op op, const Var& a, const Var& b, const Var& c) {
  if (op == Op::kScaleAdd && !NeedsScale(a, b)) op = Op::kFma;
  if (op == Op::kFma || op == Op::kScaleAdd) {
    CheckSameType(op, a, b);
    if (IsInteger(a.type())) return Apply(Op::kAdd, Apply(Op::kMul, a, b), c);
  } else if (a.type() != Type::kBool) [[unlikely]] {
    Fail(ErrorKind::kType, "tracejit.", CallName(op), "(): the condition must be a Bool, not ",
         Name(a.type()), ".");
  }
  CheckSameType(op, b, c);
  CheckType(op, b);
  return Record<3>(op, b.type(), {&a, &b, &c});
}

Var ApplyAgain(Op op, uint8_t mode, absl::Span<const Var> operands) {
  const Var& a = operands.front();
  const Var& b = operands.back();
  if (mode == kApproximate) {
    // Folding would give the exact result.
    NodeSpec spec = LaneSpec(Name(op), {&a, &b});
    spec.op = op;
    spec.type = a.type();
    spec.mode = mode;
    const std::array nodes = {a.node(), b.node()};
    return Graph::LockAndFindOrAdd(spec, {nodes.data(), operands.size()});
  }
  if (operands.size() == 3) return Apply(op, a, operands[1], b);
  if (!HasFastMath(a.backend()) || !IsFloat(a.type()) || IsComparison(op) || op == Op::kScale)
    return operands.size() == 1 ? Apply(op, a) : Apply(op, a, b);
  return operands.size() == 1 ? Record<1>(op, a.type(), {&a}, /*is_copy=*/true)
                              : Record<2>(op, a.type(), {&a, &b}, /*is_copy=*/true);
}

Var Cast(const Var& a, Type type) {
  return a.type() == type ? a : Record<1>(Op::kCast, type, {&a});
}

Var Bitcast(const Var& a, Type type) {
  if (a.type() == type) return a;
  if (SizeOf(a.type()) != SizeOf(type)) {
    Fail(ErrorKind::kType, "tracejit.reinterpret_array(): ", Name(a.type()), " and ", Name(type),
         " differ in size.");
  }
  if (a.type() == Type::kBool || type == Type::kBool) return Cast(a, type);
  return Record<1>(Op::kBitcast, type, {&a});
}

Var Broadcast(const Var& a, Extent width) {
  if (a.free_width() == width.count()) return a;
  if (a.free_width() != 1) {
    Fail(ErrorKind::kRuntime, "tracejit: an array of size ", a.free_width(),
         " cannot be broadcast to size ", width.count(), ".");
  }
  if (a.is_literal()) return Literal(a.backend(), a.type(), a.literal(), width);
  NodeSpec spec = SpecLike(Op::kCopy, a);
  spec.width = width.count();
  spec.length = a.length();
  spec.is_version = a.length() != 0;
  if (a.scope() != nullptr) spec.scope = LaneScope("broadcast", a);
  return spec.is_version ? Graph().Add(spec, {a.node()}) : Graph().FindOrAdd(spec, {a.node()});
}

Var MoveTo(const Var& a, Scope* scope) {
  if (a.scope() == scope || a.is_literal() || a.length() != 0) return a;
  if (a.node()->is_version && a.scope() != nullptr) return a;
  NodeSpec spec = SpecLike(Op::kCopy, a);
  spec.scope = scope;
  spec.mode = Scope::Within(scope, a.scope()) ? kEntering : 0;
  return Graph().FindOrAdd(spec, {a.node()});
}

Var Unwrap(const Var& a) {
  if (a.scope() == nullptr || !a.scope()->is_branch()) return a;
  Graph graph;
  Node* node = a.node();
  while (node->op == Op::kCopy && node->mode == kEntering) node = node->inline_operands[0];
  return graph.Share(node);
}

Var Expose(const Var& a) {
  if (trace_state.region == nullptr) return Unwrap(a);
  Graph graph;
  Node* node = a.node();
  for (; node->op == Op::kCopy && node->mode != 0 && node->mode != kOpaque;
       node = node->inline_operands[0]) {
    if (node->mode == kArgumentCopy) node->mode = kExposedCopy;
  }
  return graph.Share(node);
}

Var OpaqueCopy(const Var& a) { return NewCopy(a, kOpaque); }

Var ArgumentCopy(const Var& a) { return NewCopy(a, kArgumentCopy); }

bool IsExposed(const Var& copy) {
  const Graph graph;
  return copy.node()->op != Op::kCopy || copy.node()->mode == kExposedCopy;
}

VarState StateOf(const Var& var) {
  if (var.is_literal()) return VarState::kLiteral;
  const Graph graph;
  const Node& node = *var.node();
  if (node.op == Op::kData || node.op == Op::kArgument) return VarState::kEvaluated;
  if (node.scope != nullptr) return VarState::kSymbolic;
  return node.is_version && node.length == 0 ? VarState::kPendingWrite : VarState::kPending;
}

void SetLabel(const Var& var, std::string label) { Graph().SetLabel(var.node(), std::move(label)); }

std::string LabelOf(const Var& var) { return Graph().Label(var.node()); }

}  // namespace tracejit::trace

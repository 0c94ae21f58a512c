#include "ir/trace/memory.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/base/scalar.h"
#include "ir/registry/graph.h"
#include "ir/registry/hints.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/trace/reindex.h"
#include "ir/trace/stencil.h"

namespace tracejit::trace {
namespace {

// Copying a smaller array takes no longer than a launch.
constexpr uint32_t kLargeArray = 1 << 13;
constexpr uint32_t kNarrowShare = 8;

bool InBody(const Var& var) { return Scope::BodyOf(var.scope()) != nullptr; }

void CheckAccess(const char* call, const Var& index, const Var& mask) {
  if (index.type() != Type::kUInt32 || mask.type() != Type::kBool) {
    Fail(ErrorKind::kType, "tracejit.", call, "(): expected a UInt32 index and a Bool mask, not ",
         Name(index.type()), " and ", Name(mask.type()), ".");
  }
}

void CheckValue(const char* call, const Var& array, const Var& value) {
  if (array.type() != value.type()) {
    Fail(ErrorKind::kType, "tracejit.", call, "(): cannot write ", Name(value.type()),
         " values to an array of ", Name(array.type()), ". Cast them first.");
  }
}

void CheckCombines(const char* call, ReduceOp op, Type type) {
  if (op != ReduceOp::kNone && !IsIn(type, Info(CombiningOp(op)).types)) {
    Fail(ErrorKind::kRuntime, "tracejit.", call, "(): ", Name(type),
         " values cannot be combined by '", Name(CombiningOp(op)), "'.");
  }
}

// `operand` for an op that needs all of its lanes at once. A loop has no such values.
Var WholeArray(const char* call, const Var& operand) {
  Var array = Expose(operand);
  if (array.scope() != nullptr && (InBody(array) || trace_state.strict)) {
    UsableScope(array.scope());
    Fail(ErrorKind::kRuntime, "tracejit.", call,
         "(): this needs all elements of an array that is computed inside a symbolic loop or "
         "branch. Move the call out of it, use mode=\"evaluated\", or write a loop whose steps "
         "couple "
         "the lanes with scan() or iterate().");
  }
  return array;
}

// Versions belong to no branch: their masks say all there is to say.
void MakeVersion(NodeSpec& spec) {
  spec.is_version = true;
  spec.scope = Scope::BodyOf(spec.scope);
}

bool IsLanes(const Var& index) {
  const Graph graph;
  return index.node()->op == Op::kLane;
}

Var Masked(const Var& mask, const Var& value, uint32_t width) {
  return Broadcast(Apply(Op::kSelect, mask, value, LiteralLike(value, 0)), Extent::Free(width));
}

// Joins what `load` gives for each of `shifts`. In each lane, at most one of them has a bit set, so
// unlike a select this needs no mask.
Var JoinShifts(const Shifts& shifts, absl::FunctionRef<Var(const Shift&)> load) {
  if (shifts.size() == 1) return load(shifts[0]);
  Var bits;
  Type type = Type::kBool;
  for (const Shift& shift : shifts) {
    Var part = load(shift);
    type = part.type();
    if (IsFloat(type)) part = Bitcast(part, UnsignedLike(type));
    bits = bits ? Apply(Op::kOr, bits, part) : std::move(part);
  }
  return bits ? Bitcast(bits, type) : Var();
}

// Gathers straight from the source of a view, if `view.index` is a short formula. Otherwise empty.
// `may_shift` allows shifted loads (stencil.h).
Var GatherThrough(const View& view, const Var& index, const Var& mask, bool may_shift) {
  // Shifts only save tracing here, and would tie a frozen function to the width.
  if (may_shift && trace_state.observer == nullptr) {
    const auto load = [&](const Shift& shift) {
      return Gather(view.source, shift.index, shift.mask);
    };
    if (Var value = JoinShifts(ShiftsThrough(view.index, index, mask), load)) return value;
  }
  const Var source_index = FormulaAt(view.index, index);
  return source_index ? Gather(view.source, source_index, mask) : Var();
}

// What the lanes of `array` combine to, if it takes no kernel to tell.
Var FoldReduce(ReduceOp op, const Var& array) {
  const Type type = array.type();
  if (array.free_width() == 0) return Literal(array.backend(), type, Identity(op, type));
  if (array.free_width() == 1) return array;
  if (!array.is_literal() || op == ReduceOp::kMul) return {};
  if (op != ReduceOp::kAdd || array.Is(0)) return Literal(array.backend(), type, array.literal());
  if (trace_state.observer != nullptr) {
    // The same product as below, of a width that a replay may change.
    const Type wide = IsFloat(type) ? Type::kFloat64 : type;
    const Var count = WidthArgument(array.backend(), Extent::Free(array.free_width()));
    const Var element = Literal(array.backend(), type, array.literal());
    return Cast(Apply(Op::kMul, Cast(element, wide), Cast(count, wide)), type);
  }
  const Bits sum = IsFloat(type)
                       ? FromDouble(type, ToDouble(type, array.literal()) * array.width())
                       : FromInt(type, static_cast<int64_t>(array.literal() * array.width()));
  return Literal(array.backend(), type, sum);
}

NodeSpec LocalSpec(Op op, const char* call, absl::Span<const Var* const> operands) {
  NodeSpec spec = LaneSpec(call, operands);
  spec.op = op;
  spec.type = operands[0]->type();
  if (op != Op::kLocalRead) {
    spec.length = operands[0]->length();
    MakeVersion(spec);
  }
  return spec;
}

}  // namespace

Var AddressedArray(const char* call, const Var& operand, NodeSpec& spec, bool writes) {
  Var array = Expose(operand);
  if (array.backend() != spec.backend) {
    Fail(ErrorKind::kRuntime, "tracejit.", call, "(): the array is on the ", Name(array.backend()),
         " backend and the index on ", Name(spec.backend), ". Convert one of them first.");
  }
  if (!InBody(array)) return WholeArray(call, array);

  spec.scope = Scope::Deeper(spec.scope, UsableScope(array.scope()));
  Node& node = *array.node();
  bool is_carried = false;
  bool is_stale = false;
  {
    const Graph graph;
    is_carried = node.is_version || node.op == Op::kParameter;
    is_stale = node.is_superseded && trace_state.strict;
    node.is_superseded |= writes;
  }
  if (is_stale) {
    Fail(ErrorKind::kRuntime, "tracejit.", call,
         "(): this is a copy, made inside a symbolic loop, of an array that the loop has written "
         "since. Use the array itself, or mode=\"evaluated\".");
  }
  return is_carried ? array : WholeArray(call, array);
}

Var True(BackendId backend) { return Literal(backend, Type::kBool, 1); }

Var RunningLanes(const Var& mask) {
  const Var* running = trace_state.mask;
  if (running == nullptr || running->backend() != mask.backend()) return mask;
  return Apply(Op::kAnd, *running, mask);
}

Var Gather(const Var& array, const Var& index, const Var& mask) {
  CheckAccess("gather", index, mask);
  NodeSpec spec = LaneSpec("gather", {&index, &mask});
  const Var source = AddressedArray("gather", array, spec, /*writes=*/false);
  spec.op = Op::kGather;
  spec.type = source.type();

  if (mask.Is(0) || spec.width == 0)
    return Literal(spec.backend, spec.type, 0, Extent::Free(spec.width));
  if (source.is_literal()) {
    return Masked(mask, Literal(spec.backend, spec.type, source.literal()), spec.width);
  }
  const bool may_shift = !InBody(source) && Scope::BodyOf(spec.scope) == nullptr;
  if (source.scope() == nullptr) {
    if (source.free_width() == 1 || (source.free_width() == index.free_width() && IsLanes(index))) {
      return Masked(mask, source, spec.width);
    }
    if (StateOf(source) == VarState::kPending) {
      if (const View view = AsView(source); view.source) {
        if (Var value = GatherThrough(view, index, mask, may_shift)) return value;
      }
      if (const Var value = FormulaAt(source, index)) return Masked(mask, value, spec.width);
    }
  }
  if (may_shift) {
    if (source.free_width() >= kLargeArray && source.free_width() / kNarrowShare >= spec.width)
      spec.bits = kNarrow;
    const auto load = [&](const Shift& shift) {
      return Graph().FindOrAdd(spec, {source.node(), shift.index.node(), shift.mask.node()});
    };
    if (Var value = JoinShifts(ShiftsOf(index, mask), load)) return value;
  }
  return Graph().FindOrAdd(spec, {source.node(), index.node(), mask.node()});
}

Var Scatter(ReduceOp op, const Var& array, const Var& value, const Var& index, const Var& mask,
            bool disjoint) {
  CheckAccess("scatter", index, mask);
  CheckValue("scatter", array, value);
  CheckCombines("scatter_reduce", op, array.type());
  NodeSpec spec = LaneSpec("scatter", {&value, &index, &mask});
  // In a loop, it is the scatter that tells an array from the state of a lane.
  if ((mask.Is(0) || spec.width == 0) && !InBody(Expose(array))) return Expose(array);

  const Var target = AddressedArray("scatter", array, spec, /*writes=*/true);
  spec.op = Op::kScatter;
  spec.type = target.type();
  spec.mode = static_cast<uint8_t>(op) | (disjoint ? kDisjoint : 0);
  spec.bits = HasFlag(Flag::kDeterministic) ? 1 : 0;  // The flag may be gone when it is evaluated.
  spec.width = target.free_width();
  MakeVersion(spec);
  return Graph().Add(spec, {target.node(), value.node(), index.node(), mask.node()});
}

AtomicResult Atomic(AtomicOp op, const Var& array, const Var& value, const Var& index,
                    const Var& mask, const Var& expected) {
  const char* call = op == AtomicOp::kAdd        ? "scatter_inc"
                     : op == AtomicOp::kExchange ? "scatter_exch"
                                                 : "scatter_cas";
  CheckAccess(call, index, mask);
  CheckValue(call, array, value);
  if (op == AtomicOp::kAdd) CheckCombines(call, ReduceOp::kAdd, array.type());
  absl::InlinedVector<const Var*, 4> lanes = {&value, &index, &mask};
  if (op == AtomicOp::kCompareExchange) {
    CheckValue(call, array, expected);
    lanes.push_back(&expected);
  }
  NodeSpec spec = LaneSpec(call, lanes);
  const Var target = AddressedArray(call, array, spec, /*writes=*/true);
  spec.op = Op::kAtomic;
  spec.result_count = 2;
  spec.type = target.type();
  spec.mode = static_cast<uint8_t>(op);
  absl::InlinedVector<Node*, 5> operands = {target.node()};
  for (const Var* lane : lanes) operands.push_back(lane->node());
  const Var atomic = Graph().Add(spec, operands);

  AtomicResult result;
  spec.op = Op::kResult;
  spec.mode = 0;
  spec.bits = 1;
  result.old = Graph().Add(spec, {atomic.node()});
  spec.bits = 0;
  spec.width = target.free_width();
  MakeVersion(spec);
  result.array = Graph().Add(spec, {atomic.node()});
  return result;
}

Var Reduce(ReduceOp op, const Var& x) {
  if (op == ReduceOp::kNone) Fail(ErrorKind::kRuntime, "tracejit.reduce(): no operation is given.");
  CheckCombines("reduce", op, x.type());
  const Var array = WholeArray("reduce", x);
  if (Var folded = FoldReduce(op, array)) return folded;
  if (x.type() == Type::kFloat16) return Cast(Reduce(op, Cast(array, Type::kFloat32)), x.type());
  const NodeSpec spec = {.op = Op::kReduce,
                         .type = x.type(),
                         .backend = x.backend(),
                         .mode = static_cast<uint8_t>(op)};
  return Graph().FindOrAdd(spec, {array.node()});
}

Var RunRoutine(const Routine& routine, absl::Span<const Var> inputs) {
  constexpr const char* kCalls[] = {"reduce", "prefix_reduce", "sort", "compress", "matmul"};
  const char* call = routine.is_linalg() ? "linalg" : kCalls[static_cast<int>(routine.kind)];
  CheckCombines(call, routine.op, routine.type);
  const bool is_matmul = routine.kind == Routine::Kind::kMatmul;
  const uint64_t lines = uint64_t{routine.batch} * routine.length;
  const bool has_two = is_matmul || routine.kind == Routine::Kind::kSolveTriangular;
  const uint64_t sizes[] = {lines * routine.outer * (has_two ? 1 : routine.inner),
                            lines * routine.inner};
  if (inputs.size() != (has_two ? 2U : 1U)) FailInternal(call, " has ", inputs.size(), " inputs");

  absl::InlinedVector<Var, 2> arrays;
  absl::InlinedVector<Node*, 2> operands;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].type() != routine.type || inputs[i].width() != sizes[i] ||
        inputs[i].backend() != inputs[0].backend()) {
      Fail(ErrorKind::kRuntime, "tracejit.", call, "(): expected ", sizes[i], " ",
           Name(routine.type), " elements on the ", Name(inputs[0].backend()), " backend, not ",
           inputs[i].width(), " of ", Name(inputs[i].type()), " on ", Name(inputs[i].backend()),
           ".");
    }
    arrays.push_back(WholeArray(call, inputs[i]));
    operands.push_back(arrays.back().node());
  }
  const NodeSpec spec = {.op = Op::kRoutine,
                         .type = routine.output_type(),
                         .backend = inputs[0].backend(),
                         .width = PinWidth(CheckedWidth(routine.output_width()))};
  Var found;
  Graph graph;
  const uint64_t first_new = graph.next_id();
  found = graph.FindOrAdd(spec, operands);
  if (found.id() < first_new && found.node()->extra->routine == routine) return found;
  Var result = found.id() < first_new ? graph.Add(spec, operands) : std::move(found);
  result.node()->extra->routine = routine;
  return result;
}

Var LocalFill(const Var& value, uint32_t length) {
  if (length == 0 || length > kMaxLocalLength) {
    Fail(ErrorKind::kValue, "tracejit.alloc_local(): the size must be between 1 and ",
         kMaxLocalLength, ", not ", length, ".");
  }
  NodeSpec spec = LocalSpec(Op::kLocalFill, "alloc_local", {&value});
  spec.length = length;
  return Graph().Add(spec, {value.node()});
}

Var LocalRead(const Var& local, const Var& index, const Var& mask) {
  CheckAccess("Local.read", index, mask);
  const NodeSpec spec = LocalSpec(Op::kLocalRead, "Local.read", {&local, &index, &mask});
  return Graph().FindOrAdd(spec, {local.node(), index.node(), mask.node()});
}

Var LocalWrite(const Var& local, const Var& value, const Var& index, const Var& mask) {
  CheckAccess("Local.write", index, mask);
  CheckValue("Local.write", local, value);
  const NodeSpec spec = LocalSpec(Op::kLocalWrite, "Local.write", {&local, &value, &index, &mask});
  return Graph().Add(spec, {local.node(), value.node(), index.node(), mask.node()});
}

Var LocalAdd(const Var& a, const Var& b) {
  const NodeSpec spec = LocalSpec(Op::kLocalAdd, "add", {&a, &b});
  return Graph().Add(spec, {a.node(), b.node()});
}

void NoteWrite(const Var& version, const Var& previous) {
  if (version.scope() == nullptr && version.length() == 0) {
    Graph().ListWrite(version.node(), previous.node());
  }
}

std::vector<Var> TakeWrites() {
  std::vector<Var> versions;
  Graph().TakeWrites(versions);
  return versions;
}

}  // namespace tracejit::trace

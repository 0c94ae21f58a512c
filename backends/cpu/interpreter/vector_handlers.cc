#include "backends/cpu/interpreter/vector_handlers.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "backends/cpu/interpreter/bytecode.h"
#include "backends/cpu/simd/combine.h"
#include "backends/cpu/simd/instruction_set.h"
#include "backends/cpu/simd/vector.h"
#include "ir/base/op.h"
#include "ir/base/primitives.h"
#include "ir/base/type.h"

namespace tracejit::cpu::interpreter {
namespace {

using primitives::Apply;
using primitives::Native;
using primitives::Unsigned;

// The lanes of a tile that fit one register.
template <typename T>
constexpr size_t kLanes = std::min<size_t>(kTile, kVectorBytes / sizeof(T));

template <typename T>
void CopyTile(void* target, const void* source) {
#pragma GCC unroll 8
  for (size_t i = 0; i < kTile; i += kLanes<T>) {
    StoreVector(static_cast<T*>(target) + i,
                LoadVector<kLanes<T>>(static_cast<const T*>(source) + i));
  }
}

template <typename T>
void FillTile(T* target, T value) {
#pragma omp simd
  for (size_t i = 0; i < kTile; ++i) target[i] = value;
}

// Loops that mix masks with wider types are spelled out. The vectoriser would size all their
// registers by the mask's 16 bytes.
template <typename T>
void SelectTile(T* out, const uint8_t* mask, const T* a, const T* b) {
  constexpr size_t kCount = kLanes<T>;
#pragma GCC unroll 8
  for (size_t i = 0; i < kTile; i += kCount) {
    const auto wide = WidenBytes<T, kCount>(mask + i);
    StoreVector(out + i, wide != 0 ? LoadVector<kCount>(a + i) : LoadVector<kCount>(b + i));
  }
}

template <Op op, typename T>
void CompareTile(uint8_t* out, const T* a, const T* b) {
  constexpr size_t kCount = kLanes<T>;
#pragma GCC unroll 8
  for (size_t i = 0; i < kTile; i += kCount) {
    const auto x = LoadVector<kCount>(a + i);
    const auto y = LoadVector<kCount>(b + i);
    if constexpr (op == Op::kEq) StoreMask(out + i, x == y);
    if constexpr (op == Op::kNe) StoreMask(out + i, x != y);
    if constexpr (op == Op::kLt) StoreMask(out + i, x < y);
    if constexpr (op == Op::kLe) StoreMask(out + i, x <= y);
  }
}

template <Op op, typename T>
[[gnu::flatten]] const Command* Primitive(const Command* command, Frame& frame) {
  auto out = frame.Open<std::conditional_t<IsComparison(op), uint8_t, T>>(command->out);
  auto a = frame.Open<std::conditional_t<op == Op::kSelect, uint8_t, T>>(command->in[0]);
  auto b = frame.Open<T>(command->in[1]);
  auto c = frame.Open<T>(command->in[2]);
  const auto body = [&] {
    if constexpr (op == Op::kSelect) {
      SelectTile(out.tile, a.tile, b.tile, c.tile);
    } else if constexpr (IsComparison(op)) {
      CompareTile<op>(out.tile, a.tile, b.tile);
    } else {
#pragma omp simd
      for (size_t i = 0; i < kTile; ++i) {
        if constexpr (Info(op).arity == 1) out[i] = Apply<op>(a[i]);
        if constexpr (Info(op).arity == 2) out[i] = Apply<op>(a[i], b[i]);
        if constexpr (Info(op).arity == 3) out[i] = Apply<op>(a[i], b[i], c[i]);
      }
    }
  };
  frame.ForEachTile(command, body, out, a, b, c);
  return command + 1;
}

template <typename To, typename From>
[[gnu::flatten]] const Command* Cast(const Command* command, Frame& frame) {
  auto out = frame.Open<To>(command->out);
  auto in = frame.Open<From>(command->in[0]);
  const auto body = [&] {
#pragma omp simd
    for (size_t i = 0; i < kTile; ++i) out[i] = primitives::Cast<To>(in[i]);
  };
  frame.ForEachTile(command, body, out, in);
  return command + 1;
}

template <typename T>
[[gnu::flatten]] const Command* Copy(const Command* command, Frame& frame) {
  auto out = frame.Open<T>(command->out);
  auto in = frame.Open<T>(command->in[0]);
  frame.ForEachTile(command, [&] { CopyTile<T>(out.tile, in.tile); }, out, in);
  return command + 1;
}

template <typename T>
[[gnu::flatten]] const Command* Argument(const Command* command, Frame& frame) {
  FillTile(frame.Open<T>(command->out).tile, static_cast<T>(frame.call.arguments[command->imm]));
  return command + 1;
}

template <typename T>
[[gnu::flatten]] const Command* UniformLoad(const Command* command, Frame& frame) {
  FillTile(frame.Open<T>(command->out).tile,
           *static_cast<const T*>(frame.call.buffers[command->imm]));
  return command + 1;
}

[[gnu::flatten]] const Command* Lane(const Command* command, Frame& frame) {
  auto out = frame.Open<uint32_t>(command->out);
  uint32_t first = frame.first_lane;
  const auto body = [&] {
#pragma omp simd
    for (uint32_t i = 0; i < kTile; ++i) out[i] = first + i;
    first += kTile;
  };
  frame.ForEachTile(command, body, out);
  return command + 1;
}

[[gnu::flatten]] const Command* Any(const Command* command, Frame& frame) {
  auto mask = frame.Open<uint64_t>(command->in[0]);
  Vector<uint64_t, 2> seen = {};
  frame.ForEachTile(command, [&] { seen |= LoadVector<2>(mask.tile); }, mask);
  FillTile<uint8_t>(frame.Open<uint8_t>(command->out).tile, (seen[0] | seen[1]) != 0);
  return command + 1;
}

template <typename T>
[[gnu::flatten]] const Command* LaneMax(const Command* command, Frame& frame) {
  auto in = frame.Open<T>(command->in[0]);
  T largest[kTile];
  CopyTile<T>(largest, in.tile);
  frame.ForEachTile(command, [&] { CombineLanes<ReduceOp::kMax, kTile>(largest, in.tile); }, in);
  FillTile(frame.Open<T>(command->out).tile, FoldLanes<ReduceOp::kMax, kTile>(largest));
  return command + 1;
}

// Follows the order that kernel_call.h lays down. A block may be part of a chunk, or several.
template <ReduceOp op, typename T>
[[gnu::flatten]] const Command* Reduce(const Command* command, Frame& frame) {
  constexpr T kIdentity = IdentityOf<op, T>();
  auto in = frame.Open<T>(command->in[0]);
  T* saved = frame.Open<T>(command->out).tile;
  const KernelCall& call = frame.call;
  const uint32_t chunk_lanes = frame.bytecode.chunk_lanes;
  const uint32_t block_end = std::min(frame.first_lane + frame.tiles * kTile, call.end);
  for (uint32_t lane = frame.first_lane; lane < block_end;) {
    const uint32_t chunk = (lane - call.begin) >> __builtin_ctz(chunk_lanes);
    const uint32_t chunk_begin = call.begin + chunk * chunk_lanes;
    const uint32_t chunk_end = std::min(chunk_begin + chunk_lanes, call.end);
    const uint32_t end = std::min(chunk_end, block_end);
    if (lane == chunk_begin) FillTile(saved, kIdentity);
    // A local copy stays in registers.
    T totals[kTile];
    CopyTile<Unsigned<T>>(totals, saved);
    for (; lane + kTile <= end; lane += kTile, in.Advance())
      CombineLanes<op, kTile>(totals, in.tile);
    CopyTile<Unsigned<T>>(saved, totals);
    for (size_t i = 0; lane < end; ++lane, ++i) saved[i] = Combine<op>(saved[i], in[i]);
    if (end == chunk_end) {
      const T partial = command->uniform ? saved[0] : FoldLanes<op, kTile>(saved);
      call.partials[size_t{chunk} * frame.bytecode.reduction_count + command->imm] =
          primitives::ToBits(partial);
    }
  }
  return command + 1;
}

template <typename T>
Cursor<T> OpenRow(const Command* command, const Frame& frame, Operand index) {
  const size_t row = frame.Open<uint32_t>(index)[0];
  return {frame.ScratchArray<T>(command->imm) + row * frame.bytecode.row_lanes, kTile * sizeof(T)};
}

template <typename T>
[[gnu::flatten]] const Command* RowLoad(const Command* command, Frame& frame) {
  static constexpr T kZeros[kTile] = {};
  auto out = frame.Open<T>(command->out);
  auto row = OpenRow<T>(command, frame, command->in[0]);
  auto mask = frame.Open<uint8_t>(command->in[1]);
  const auto body = [&] { SelectTile(out.tile, mask.tile, row.tile, kZeros); };
  frame.ForEachTile(command, body, out, row, mask);
  return command + 1;
}

template <typename T>
[[gnu::flatten]] const Command* RowStore(const Command* command, Frame& frame) {
  auto value = frame.Open<T>(command->in[0]);
  auto row = OpenRow<T>(command, frame, command->in[1]);
  auto mask = frame.Open<uint8_t>(command->in[2]);
  const auto body = [&] { SelectTile(row.tile, mask.tile, value.tile, row.tile); };
  frame.ForEachTile(command, body, value, row, mask);
  return command + 1;
}

// Whether an op gives the same bits on signed and unsigned integers, which then share its handler.
constexpr bool IgnoresSign(Op op) {
  return op != Op::kAbs && op != Op::kDiv && op != Op::kMod && op != Op::kMulHi && op != Op::kMin &&
         op != Op::kMax && op != Op::kShr && op != Op::kLt && op != Op::kLe;
}

template <Op op, Type type>
constexpr Handler PrimitiveHandler() {
  using T = Native<type>;
  if constexpr (Info(op).kind != OpKind::kPrimitive || IsConversion(op) ||
                !IsIn(type, Info(op).types) || (type == Type::kFloat16 && op != Op::kSelect)) {
    return nullptr;
  } else if constexpr (op == Op::kSelect || (IsInteger(type) && IgnoresSign(op)) ||
                       (type == Type::kBool && op != Op::kNot)) {
    return &Primitive<op, Unsigned<T>>;
  } else {
    return &Primitive<op, T>;
  }
}

template <Type to, Type from>
constexpr Handler CastHandler() {
  if constexpr (to == from || ((to == Type::kFloat16 || from == Type::kFloat16) &&
                               to != Type::kFloat32 && from != Type::kFloat32)) {
    return nullptr;
  } else if constexpr (from == Type::kBool) {
    return CastHandler<to, Type::kUInt8>();
  } else if constexpr (IsInteger(to) && IsInteger(from)) {
    return &Cast<Unsigned<Native<to>>, Native<from>>;
  } else {
    return &Cast<Native<to>, Native<from>>;
  }
}

constexpr VectorHandlers MakeHandlers() {
  VectorHandlers table = {.lane = &Lane, .any = &Any};
  table.reduce =
      MakeCombineTable<Handler>([]<ReduceOp op, typename T>() { return &Reduce<op, T>; });
  ForEachConstant<Type, kTypeCount>([&]<Type type>() {
    using T = Native<type>;
    constexpr auto kIndex = static_cast<size_t>(type);
    ForEachConstant<Op, kOpCount>([&]<Op op>() {
      table.primitive[static_cast<size_t>(op)][kIndex] = PrimitiveHandler<op, type>();
    });
    ForEachConstant<Type, kTypeCount>(
        [&]<Type to>() { table.cast[static_cast<size_t>(to)][kIndex] = CastHandler<to, type>(); });
    table.copy[kIndex] = &Copy<Unsigned<T>>;
    table.argument[kIndex] = &Argument<Unsigned<T>>;
    table.uniform_load[kIndex] = &UniformLoad<Unsigned<T>>;
    table.row_load[kIndex] = &RowLoad<Unsigned<T>>;
    table.row_store[kIndex] = &RowStore<Unsigned<T>>;
    if constexpr (IsInteger(type)) table.lane_max[kIndex] = &LaneMax<T>;
  });
  return table;
}

constexpr VectorHandlers kHandlers = MakeHandlers();

}  // namespace
}  // namespace tracejit::cpu::interpreter

namespace tracejit::cpu {

template <>
const interpreter::VectorHandlers& CompiledTable<interpreter::VectorHandlers, kTarget>() {
  return interpreter::kHandlers;
}

}  // namespace tracejit::cpu

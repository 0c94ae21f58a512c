#include "tests/cuda_driver/ptx/move_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tests/cuda_driver/ptx/floats.h"
#include "tests/cuda_driver/ptx/warp.h"

namespace cuda_stand_in {
namespace {

using In = const Instruction&;

// `mode` is the axis.
template <Dim3 BlockPlace::* kField>
uint64_t ReadPlace(In in, const Warp& warp, int) {
  return (warp.place->*kField)[in.mode];
}

uint64_t ReadThreadIndex(In in, const Warp& warp, int lane) {
  const Dim3& size = warp.place->block_size;
  uint32_t index = warp.first_thread + lane;
  for (int axis = 0; axis < in.mode; ++axis) index /= size[axis];
  return index % size[in.mode];
}

template <auto kRead>
void Special(In in, Warp& warp, LaneMask lanes) {
  for (const int lane : Lanes(lanes)) {
    warp.rows[in.destinations[0]][lane] = kRead(in, warp, lane) & in.result_mask;
  }
}

void DecodeSpecialRegister(Decoder& d, std::string_view name) {
  static const auto& kRegisters = *new std::unordered_map<std::string_view, Execute>{
      {"%tid.", Special<ReadThreadIndex>},
      {"%ntid.", Special<ReadPlace<&BlockPlace::block_size>>},
      {"%ctaid.", Special<ReadPlace<&BlockPlace::block_index>>},
      {"%nctaid.", Special<ReadPlace<&BlockPlace::grid_size>>},
      {"%laneid", Special<[](In, const Warp&, int lane) { return lane; }>},
      {"%lanemask_eq", Special<[](In, const Warp&, int lane) { return 1u << lane; }>},
      {"%lanemask_lt", Special<[](In, const Warp&, int lane) { return ~(~0u << lane); }>},
      {"%lanemask_le", Special<[](In, const Warp&, int lane) { return ~(~1u << lane); }>},
      {"%lanemask_ge", Special<[](In, const Warp&, int lane) { return ~0u << lane; }>},
      {"%lanemask_gt", Special<[](In, const Warp&, int lane) { return ~1u << lane; }>},
      {"WARP_SZ", Special<[](In, const Warp&, int) { return kWarpSize; }>},
  };
  const bool has_axis = name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z");
  const auto found = kRegisters.find(name.substr(0, name.size() - has_axis));
  if (found == kRegisters.end() || name.ends_with('.')) {
    d.Reject("unknown name " + std::string(name));
  }
  if (has_axis) d.out().mode = name.back() - 'x';
  d.SetDestination(0, d.operand(0), kU32);
  d.out().execute = found->second;
}

uint64_t Pack(In in, Sources x) {
  const int bits = in.source_type.bits;
  const uint64_t low = x.a | x.b << bits;
  return in.count == 2 ? low : low | (x.c | x.d << bits) << (2 * bits);
}

void Unpack(In in, Warp& warp, LaneMask lanes) {
  for (const int lane : Lanes(lanes)) {
    const uint64_t whole = warp.rows[in.sources[0]][lane];
    for (int i = 0; i < in.count; ++i) {
      warp.rows[in.destinations[i]][lane] = whole >> (i * in.source_type.bits) & in.result_mask;
    }
  }
}

void DecodeMove(Decoder& d) {
  Instruction& in = d.out();
  d.ExpectOperands(2);
  const bool packs = d.operand(1).kind == Operand::Kind::kVector;
  if (!packs && d.operand(0).kind != Operand::Kind::kVector) {
    const Type type = d.TakeType("pred b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64");
    if (d.operand(1).kind == Operand::Kind::kName && type.bits == 32) {
      return DecodeSpecialRegister(d, d.operand(1).name);
    }
    d.SetOperands(type, {type});
    in.execute = EachLane<[](In, Sources x) { return x.a; }>;
    return;
  }
  const Type type = d.TakeType("b16 b32 b64");
  const std::vector<Operand>& parts = d.operand(packs).parts;
  if (parts.size() != 2 && parts.size() != 4) d.Reject("a vector has two or four elements");
  in.count = parts.size();
  in.source_type = {'b', static_cast<uint8_t>(type.bits / in.count)};
  if (packs) {
    d.SetDestination(0, d.operand(0), type);
    for (int i = 0; i < in.count; ++i) d.SetSource(i, parts[i], in.source_type);
  } else {
    for (int i = 0; i < in.count; ++i) d.SetDestination(i, parts[i], in.source_type);
    d.SetSource(0, d.operand(1), type);
  }
  in.execute = packs ? EachLane<Pack> : Unpack;
}

// Long double holds every 64-bit integer exactly.
long double ExactInteger(Type type, uint64_t value) {
  value = type.Extend(value);
  if (type.is_signed()) return static_cast<int64_t>(value);
  return value;
}

uint64_t ClampToInteger(Type type, long double value) {
  const uint64_t highest = type.mask() >> type.is_signed();
  if (value >= highest) return highest;
  if (value >= 0) return static_cast<uint64_t>(value);
  if (!type.is_signed()) return 0;
  return static_cast<int64_t>(std::max(value, -1.0L - highest));
}

// In a conversion, .ftz applies to single precision alone.
double ReadFloat(In in, uint64_t value) {
  return ToDouble(in.source_type.bits, value, in.flush && in.source_type.bits == 32);
}

uint64_t WriteFloat(In in, double value) {
  return FromDouble(in.type.bits, in.saturate ? Saturate(value) : value,
                    in.flush && in.type.bits == 32);
}

uint64_t IntegerToInteger(In in, Sources x) {
  if (in.saturate) return ClampToInteger(in.type, ExactInteger(in.source_type, x.a));
  return in.type.Extend(in.source_type.Extend(x.a));
}

uint64_t IntegerToFloat(In in, Sources x) {
  const long double value = ExactInteger(in.source_type, x.a);
  return WriteFloat(in,
                    in.type.bits == 32 ? static_cast<float>(value) : static_cast<double>(value));
}

uint64_t FloatToInteger(In in, Sources x) {
  const double value = ReadFloat(in, x.a);
  if (!std::isnan(value)) return ClampToInteger(in.type, std::nearbyint(value));
  // Hardware takes NaN to zero only when both types are narrower than 64 bits.
  if (in.type.bits != 64 && in.source_type.bits != 64) return 0;
  return in.type.Extend(uint64_t{1} << (in.type.bits - 1));
}

// `mode` says whether to round to an integer.
uint64_t FloatToFloat(In in, Sources x) {
  const double value = ReadFloat(in, x.a);
  return WriteFloat(in, in.mode != 0 ? std::nearbyint(value) : value);
}

uint64_t SinglesToHalves(In, Sources x) {
  return FromDouble(16, ToDouble(32, x.a, false), false) << 16 |
         FromDouble(16, ToDouble(32, x.b, false), false);
}

void DecodeConvert(Decoder& d) {
  constexpr std::string_view kTargets = "f16x2 u8 u16 u32 u64 s8 s16 s32 s64 f16 f32 f64";
  Instruction& in = d.out();
  const Type to = in.type = d.TakeType(kTargets);
  const Type from = in.source_type = d.TakeType(to.packed ? "f32" : kTargets.substr(6));
  const bool must_round = to.is_float() && (!from.is_float() || to.packed || to.bits < from.bits);
  if (must_round && !d.TakeRounding()) d.Reject("needs a rounding modifier");
  if (to.packed) {
    d.RequireTarget(80, 70);
    d.SetOperands(to, {from, from});
    in.execute = Rounded<EachLane<SinglesToHalves>>;
    return;
  }
  in.saturate = d.Take("sat");
  if ((to.is_float() && to.bits == 32) || (from.is_float() && from.bits == 32)) {
    in.flush = d.Take("ftz");
  }
  if (!from.is_float()) {
    in.execute = to.is_float() ? Rounded<EachLane<IntegerToFloat>> : EachLane<IntegerToInteger>;
  } else if (to.is_float()) {
    in.mode = to.bits == from.bits && d.TakeRounding(/*to_integer=*/true);
    in.execute = Rounded<EachLane<FloatToFloat>>;
  } else {
    if (!d.TakeRounding(/*to_integer=*/true)) d.Reject("needs an integer rounding modifier");
    in.execute = Rounded<EachLane<FloatToInteger>>;
  }
  d.ExpectOperands(2);
  d.SetDestination(0, d.operand(0), to, /*or_wider=*/true);
  d.SetSource(0, d.operand(1), from, /*or_wider=*/true);
}

// A comparison's `mode` is the set of outcomes for which it holds.
enum Outcome : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };
enum Combiner : uint8_t { kAlone, kAnd, kOr, kXor };

template <typename T>
Outcome Order(T a, T b) {
  return a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
}

bool Holds(In in, int bits, uint64_t a, uint64_t b) {
  const Outcome outcome =
      in.type.is_float()    ? Order(ToDouble(bits, a, in.flush), ToDouble(bits, b, in.flush))
      : in.type.is_signed() ? Order<int64_t>(in.type.Extend(a), in.type.Extend(b))
                            : Order(a, b);
  return (in.mode & outcome) != 0;
}

bool Join(In in, bool holds, bool other) {
  switch (in.combiner) {
    case kAnd: return holds && other;
    case kOr: return holds || other;
    case kXor: return holds != other;
    default: return holds;
  }
}

void Compare(In in, Warp& warp, LaneMask lanes) {
  Row* rows = warp.rows;
  for (const int lane : Lanes(lanes)) {
    const uint64_t a = rows[in.sources[0]][lane];
    const uint64_t b = rows[in.sources[1]][lane];
    const bool other = (rows[in.sources[2]][lane] != 0) != in.source_negated;
    const bool first = Holds(in, in.type.packed ? 16 : in.type.bits, a, b);
    const bool second = in.type.packed ? Holds(in, 16, a >> 16, b >> 16) : !first;
    rows[in.destinations[0]][lane] = Join(in, first, other);
    rows[in.destinations[1]][lane] = Join(in, second, other);
  }
}

uint8_t TakeOutcomes(Decoder& d, Type type) {
  constexpr uint8_t kOutcomes[] = {kEqual,         kLess | kGreater, kLess,
                                   kLess | kEqual, kGreater,         kGreater | kEqual};
  if (type.kind == 'b') return kOutcomes[d.TakeOne({"eq", "ne"})];
  if (type.kind == 'u') {
    if (const int i = d.TakeAny({"lo", "ls", "hi", "hs"}); i >= 0) return kOutcomes[i + 2];
  }
  if (type.is_float()) {
    if (d.Take("num")) return kLess | kEqual | kGreater;
    if (d.Take("nan")) return kUnordered;
    if (const int i = d.TakeAny({"equ", "neu", "ltu", "leu", "gtu", "geu"}); i >= 0) {
      return kOutcomes[i] | kUnordered;
    }
  }
  return kOutcomes[d.TakeOne({"eq", "ne", "lt", "le", "gt", "ge"})];
}

void DecodeCompare(Decoder& d) {
  Instruction& in = d.out();
  in.type = d.TakeType("b16 b32 b64 u16 u32 u64 s16 s32 s64 f16 f16x2 f32 f64");
  in.mode = TakeOutcomes(d, in.type);
  in.flush = in.type.is_float() && in.type.bits != 64 && d.Take("ftz");
  in.combiner = d.TakeAny({"and", "or", "xor"}) + 1;
  d.ExpectOperands(in.combiner == kAlone ? 3 : 4);
  d.SetDestinationPair(kPredicate);
  d.SetSource(0, d.operand(1), in.type);
  d.SetSource(1, d.operand(2), in.type);
  if (in.combiner != kAlone) d.SetCondition(2, d.operand(3));
  in.execute = Compare;
}

void DecodeSelect(Decoder& d) {
  const Type type = d.TakeType("b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64");
  d.SetOperands(type, {type, type, kPredicate});
  d.out().execute = EachLane<[](In, Sources x) { return x.c != 0 ? x.a : x.b; }>;
}

}  // namespace

Rules MoveRules() {
  return {
      {"mov", DecodeMove},
      {"cvt", DecodeConvert},
      {"setp", DecodeCompare},
      {"selp", DecodeSelect},
  };
}

}  // namespace cuda_stand_in

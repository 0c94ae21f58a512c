#include "tests/cuda_driver/ptx/integer_ops.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "tests/cuda_driver/ptx/warp.h"

namespace cuda_stand_in {
namespace {

using In = const Instruction&;
using Wide = __int128;

constexpr std::string_view kIntegers = "s16 s32 s64 u16 u32 u64";
constexpr std::string_view kSigned = "s16 s32 s64";
constexpr std::string_view kWords = "s32 s64 u32 u64";
constexpr std::string_view kLogical = "pred b16 b32 b64";

Wide Exact(Type type, uint64_t value) {
  return type.is_signed() ? Wide{static_cast<int64_t>(type.Extend(value))} : Wide{value};
}

uint64_t ProductHigh(In in, Sources x) {
  return (static_cast<unsigned __int128>(Exact(in.type, x.a)) * Exact(in.type, x.b)) >>
         in.type.bits;
}

uint64_t Product(In in, Sources x) { return in.type.Extend(x.a) * in.type.Extend(x.b); }

// PTX leaves division by zero unspecified.
uint64_t Quotient(In in, Sources x) {
  return x.b == 0 ? ~uint64_t{0} : Exact(in.type, x.a) / Exact(in.type, x.b);
}

uint64_t Remainder(In in, Sources x) {
  return x.b == 0 ? ~uint64_t{0} : Exact(in.type, x.a) % Exact(in.type, x.b);
}

uint64_t ShiftLeft(In, Sources x) { return x.b >= 64 ? 0 : x.a << x.b; }

uint64_t ShiftRight(In in, Sources x) { return Exact(in.type, x.a) >> std::min<uint64_t>(x.b, 64); }

uint64_t LowBits(uint64_t count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

uint64_t ExtractField(In in, Sources x) {
  const uint64_t position = x.b & 0xff;
  const uint64_t length = x.c & 0xff;
  if (length == 0) return 0;
  const uint64_t field = ShiftRight(in, {x.a, position}) & LowBits(length);
  const bool negative = in.type.is_signed() && (field >> (std::min<uint64_t>(length, 64) - 1)) != 0;
  return negative ? field | ~LowBits(length) : field;
}

uint64_t InsertField(In in, Sources x) {
  const uint64_t field = ShiftLeft(in, {LowBits(x.d & 0xff), x.c & 0xff});
  return (x.b & ~field) | (ShiftLeft(in, {x.a, x.c & 0xff}) & field);
}

uint64_t ReverseBits(In in, Sources x) {
  uint64_t result = 0;
  for (int bit = 0; bit < in.type.bits; ++bit) result = result << 1 | (x.a >> bit & 1);
  return result;
}

uint64_t FindHighestBit(In in, Sources x) {
  const uint64_t value = Exact(in.type, x.a) < 0 ? ~in.type.Extend(x.a) : x.a;
  if (value == 0) return 0xffffffff;
  const int position = static_cast<int>(std::bit_width(value)) - 1;
  return in.mode != 0 ? in.type.bits - 1 - position : position;
}

uint64_t PermuteBytes(In, Sources x) {
  const uint64_t bytes = x.b << 32 | x.a;
  uint64_t result = 0;
  for (int i = 0; i < 4; ++i) {
    const uint64_t selector = x.c >> (4 * i);
    const uint64_t byte = bytes >> (8 * (selector & 7)) & 0xff;
    result |= ((selector & 8) != 0 ? (byte >> 7) * 0xff : byte) << (8 * i);
  }
  return result;
}

uint64_t LookUpBits(In, Sources x) {
  uint64_t result = 0;
  for (int row = 0; row < 8; ++row) {
    if ((x.d >> row & 1) == 0) continue;
    result |= ((row & 4) ? x.a : ~x.a) & ((row & 2) ? x.b : ~x.b) & ((row & 1) ? x.c : ~x.c);
  }
  return result;
}

// The bits of `mode` in an instruction that uses the carry flag.
constexpr uint8_t kReadsCarry = 1;
constexpr uint8_t kWritesCarry = 2;

// `kSum` gives the exact unsigned result, so a carry or borrow shows in the bit above the type.
template <auto kSum>
void WithCarry(In in, Warp& warp, LaneMask lanes) {
  Row* rows = warp.rows;
  for (const int lane : Lanes(lanes)) {
    const int carry = (in.mode & kReadsCarry) != 0 && (warp.carry & LaneBit(lane)) != 0;
    const Sources x{rows[in.sources[0]][lane], rows[in.sources[1]][lane],
                    rows[in.sources[2]][lane]};
    const Wide sum = kSum(in, x, carry);
    rows[in.destinations[0]][lane] = sum & in.result_mask;
    if ((in.mode & kWritesCarry) == 0) continue;
    warp.carry = (warp.carry & ~LaneBit(lane)) | LaneMask(sum >> in.type.bits & 1) << lane;
  }
}

bool TakeCarry(Decoder& d) {
  d.out().mode = (d.opcode().ends_with('c') ? kReadsCarry : 0) | (d.Take("cc") ? kWritesCarry : 0);
  return d.out().mode != 0;
}

Type TakeType(Decoder& d, std::string_view allowed) { return d.out().type = d.TakeType(allowed); }

template <auto kFormula>
void Unary(Decoder& d, std::string_view allowed) {
  const Type type = TakeType(d, allowed);
  d.SetOperands(type, {type});
  d.out().execute = EachLane<kFormula>;
}

template <auto kFormula>
void Binary(Decoder& d, std::string_view allowed) {
  const Type type = TakeType(d, allowed);
  d.SetOperands(type, {type, type});
  d.out().execute = EachLane<kFormula>;
}

template <auto kFormula>
void BitCount(Decoder& d, std::string_view allowed) {
  d.SetOperands(kU32, {TakeType(d, allowed)});
  d.out().execute = EachLane<kFormula>;
}

template <auto kFormula>
void Shift(Decoder& d, std::string_view allowed) {
  const Type type = TakeType(d, allowed);
  d.SetOperands(type, {type, kU32});
  d.out().execute = EachLane<kFormula>;
}

template <int kSign>
void DecodeSum(Decoder& d) {
  if (TakeCarry(d)) {
    const Type type = TakeType(d, kWords);
    d.SetOperands(type, {type, type});
    d.out().execute =
        WithCarry<[](In, Sources x, int carry) { return x.a + kSign * (Wide{x.b} + carry); }>;
  } else if (d.Take("sat")) {
    Binary<[](In in, Sources x) {
      return std::clamp<Wide>(Exact(in.type, x.a) + kSign * Exact(in.type, x.b), INT32_MIN,
                              INT32_MAX);
    }>(d, "s32");
  } else {
    Binary<[](In, Sources x) { return x.a + kSign * x.b; }>(d, kIntegers);
  }
}

// mul is mad with no third source, which then reads as zero.
void DecodeProduct(Decoder& d) {
  enum { kLow, kHigh, kWide };
  const bool adds = d.opcode() != "mul";
  const bool carries = adds && TakeCarry(d);
  const int part = carries ? d.TakeOne({"lo", "hi"}) : d.TakeOne({"lo", "hi", "wide"});
  const Type type = TakeType(d, carries ? kWords : part == kWide ? "s16 s32 u16 u32" : kIntegers);
  const Type result{type.kind, static_cast<uint8_t>(part == kWide ? 2 * type.bits : type.bits)};
  if (adds) {
    d.SetOperands(result, {type, type, result});
  } else {
    d.SetOperands(result, {type, type});
  }
  Execute& execute = d.out().execute;
  if (carries && part == kHigh) {
    execute = WithCarry<[](In in, Sources x, int carry) {
      return Wide{ProductHigh(in, x) & in.type.mask()} + x.c + carry;
    }>;
  } else if (carries) {
    execute = WithCarry<[](In in, Sources x, int carry) {
      return Wide{Product(in, x) & in.type.mask()} + x.c + carry;
    }>;
  } else if (part == kHigh) {
    execute = EachLane<[](In in, Sources x) { return ProductHigh(in, x) + x.c; }>;
  } else {
    execute = EachLane<[](In in, Sources x) { return Product(in, x) + x.c; }>;
  }
}

template <bool kMaximum>
void DecodeExtreme(Decoder& d) {
  constexpr auto kExtreme = [](In in, Sources x) {
    return (Exact(in.type, x.a) > Exact(in.type, x.b)) == kMaximum ? x.a : x.b;
  };
  if (!d.Take("relu")) return Binary<kExtreme>(d, kIntegers);
  d.RequireTarget(90, 80);
  Binary<[](In in, Sources x) {
    return std::max<Wide>(Exact(in.type, decltype(kExtreme){}(in, x)), 0);
  }>(d, "s32");
}

template <bool kLeft>
uint64_t FunnelShift(In in, Sources x) {
  const uint64_t amount = in.mode != 0 ? std::min<uint64_t>(x.c, 32) : x.c & 31;
  return (x.b << 32 | x.a) >> (kLeft ? 32 - amount : amount);
}

void DecodeFunnelShift(Decoder& d) {
  const bool left = d.TakeOne({"r", "l"}) == 1;
  d.out().mode = d.TakeOne({"wrap", "clamp"});
  d.SetOperands(TakeType(d, "b32"), {kU32, kU32, kU32});
  d.out().execute = left ? EachLane<FunnelShift<true>> : EachLane<FunnelShift<false>>;
}

// szext keeps the low `b` bits and extends them.
void DecodeExtension(Decoder& d) {
  d.RequireTarget(70, 76);
  d.out().mode = d.TakeOne({"wrap", "clamp"});
  Shift<[](In in, Sources x) {
    return ExtractField(in, {x.a, 0, in.mode != 0 ? std::min<uint64_t>(x.b, 32) : x.b & 31});
  }>(d, "s32 u32");
}

void DecodeExtract(Decoder& d) {
  const Type type = TakeType(d, kWords);
  d.SetOperands(type, {type, kU32, kU32});
  d.out().execute = EachLane<ExtractField>;
}

void DecodeInsert(Decoder& d) {
  const Type type = TakeType(d, "b32 b64");
  d.SetOperands(type, {type, type, kU32, kU32});
  d.out().execute = EachLane<InsertField>;
}

void DecodeFind(Decoder& d) {
  d.out().mode = d.Take("shiftamt");
  BitCount<FindHighestBit>(d, kWords);
}

void DecodePermute(Decoder& d) {
  d.SetOperands(TakeType(d, "b32"), {kU32, kU32, kU32});
  d.out().execute = EachLane<PermuteBytes>;
}

void DecodeLookUp(Decoder& d) {
  d.SetOperands(TakeType(d, "b32"), {kU32, kU32, kU32, kU32});
  d.out().execute = EachLane<LookUpBits>;
}

uint64_t Absolute(In in, Sources x) { return Exact(in.type, x.a) < 0 ? -x.a : x.a; }
uint64_t Negate(In, Sources x) { return -x.a; }
uint64_t And(In, Sources x) { return x.a & x.b; }
uint64_t Or(In, Sources x) { return x.a | x.b; }
uint64_t Xor(In, Sources x) { return x.a ^ x.b; }
uint64_t Not(In, Sources x) { return ~x.a; }
uint64_t CountOnes(In, Sources x) { return std::popcount(x.a); }
uint64_t CountLeadingZeros(In in, Sources x) { return in.type.bits - std::bit_width(x.a); }

}  // namespace

Rules IntegerRules() {
  return {
      {"add", DecodeSum<1>},
      {"addc", DecodeSum<1>},
      {"sub", DecodeSum<-1>},
      {"subc", DecodeSum<-1>},
      {"mul", DecodeProduct},
      {"mad", DecodeProduct},
      {"madc", DecodeProduct},
      {"div", [](Decoder& d) { Binary<Quotient>(d, kIntegers); }},
      {"rem", [](Decoder& d) { Binary<Remainder>(d, kIntegers); }},
      {"abs", [](Decoder& d) { Unary<Absolute>(d, kSigned); }},
      {"neg", [](Decoder& d) { Unary<Negate>(d, kSigned); }},
      {"min", DecodeExtreme<false>},
      {"max", DecodeExtreme<true>},
      {"and", [](Decoder& d) { Binary<And>(d, kLogical); }},
      {"or", [](Decoder& d) { Binary<Or>(d, kLogical); }},
      {"xor", [](Decoder& d) { Binary<Xor>(d, kLogical); }},
      {"not", [](Decoder& d) { Unary<Not>(d, kLogical); }},
      {"shl", [](Decoder& d) { Shift<ShiftLeft>(d, "b16 b32 b64"); }},
      {"shr", [](Decoder& d) { Shift<ShiftRight>(d, "b16 b32 b64 s16 s32 s64 u16 u32 u64"); }},
      {"shf", DecodeFunnelShift},
      {"popc", [](Decoder& d) { BitCount<CountOnes>(d, "b32 b64"); }},
      {"clz", [](Decoder& d) { BitCount<CountLeadingZeros>(d, "b32 b64"); }},
      {"brev", [](Decoder& d) { Unary<ReverseBits>(d, "b32 b64"); }},
      {"bfind", DecodeFind},
      {"bfe", DecodeExtract},
      {"bfi", DecodeInsert},
      {"szext", DecodeExtension},
      {"prmt", DecodePermute},
      {"lop3", DecodeLookUp},
  };
}

}  // namespace cuda_stand_in

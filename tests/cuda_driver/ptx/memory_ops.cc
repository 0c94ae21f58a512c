#include "tests/cuda_driver/ptx/memory_ops.h"

#include <cstdint>

#include "tests/cuda_driver/fault.h"
#include "tests/cuda_driver/ptx/floats.h"
#include "tests/cuda_driver/ptx/kernel_memory.h"
#include "tests/cuda_driver/ptx/warp.h"

namespace cuda_stand_in {
namespace {

using In = const Instruction&;

constexpr int kAddressSource = 4;
constexpr int kMaxAccessBytes = 16;

uint64_t AddressOf(In in, const Warp& warp, int lane) {
  return warp.rows[in.sources[kAddressSource]][lane] + in.offset;
}

template <typename Element>
void Load(In in, Warp& warp, LaneMask lanes) {
  Element elements[4];
  bool loaded = false;
  uint64_t last_address = 0;
  for (const int lane : Lanes(lanes)) {
    const uint64_t address = AddressOf(in, warp, lane);
    // One read serves all lanes that share a global address.
    if (!loaded || address != last_address || in.space != Space::kGlobal) {
      warp.memory->Load(in, warp, lane, address, elements, in.count * sizeof(Element));
    }
    loaded = true;
    last_address = address;
    for (int i = 0; i < in.count; ++i) {
      warp.rows[in.destinations[i]][lane] = in.type.Extend(elements[i]) & in.result_mask;
    }
  }
}

template <typename Element>
void Store(In in, Warp& warp, LaneMask lanes) {
  Element elements[4];
  for (const int lane : Lanes(lanes)) {
    for (int i = 0; i < in.count; ++i) elements[i] = warp.rows[in.sources[i]][lane];
    warp.memory->Store(in, warp, lane, AddressOf(in, warp, lane), elements,
                       in.count * sizeof(Element));
  }
}

enum AtomicMode : uint8_t { kAdd, kMin, kMax, kAnd, kOr, kXor, kInc, kDec, kExchange, kSwap };

uint64_t AddFloats(int bits, uint64_t a, uint64_t b, bool flush) {
  return FromDouble(bits, ToDouble(bits, a, flush) + ToDouble(bits, b, flush), flush);
}

uint64_t Update(In in, Space space, uint64_t old, uint64_t a, uint64_t b) {
  if (in.type.packed) {
    return AddFloats(16, old, a, false) | AddFloats(16, old >> 16, a >> 16, false) << 16;
  }
  if (in.type.is_float()) {
    // Hardware flushes subnormals in single-precision atomics on global memory.
    return AddFloats(in.type.bits, old, a, in.type.bits == 32 && space == Space::kGlobal);
  }
  const uint64_t bias = in.type.is_signed() ? uint64_t{1} << (in.type.bits - 1) : 0;
  switch (in.mode) {
    case kAdd: return old + a;
    case kMin: return (a ^ bias) < (old ^ bias) ? a : old;
    case kMax: return (a ^ bias) > (old ^ bias) ? a : old;
    case kAnd: return old & a;
    case kOr: return old | a;
    case kXor: return old ^ a;
    case kInc: return old >= a ? 0 : old + 1;
    case kDec: return old == 0 || old > a ? a : old - 1;
    case kExchange: return a;
    default: return old == a ? b : old;
  }
}

void Atomic(In in, Warp& warp, LaneMask lanes) {
  const int size = in.type.bits / 8;
  for (const int lane : Lanes(lanes)) {
    const uint64_t address = AddressOf(in, warp, lane);
    const Space space = in.space == Space::kGeneric ? SpaceOf(address) : in.space;
    if (space != Space::kGlobal && space != Space::kShared) {
      Fail(CUDA_ERROR_INVALID_ADDRESS_SPACE, "an atomic needs global or shared memory");
    }
    if (in.count > 1) {
      uint32_t elements[4];
      warp.memory->Load(in, warp, lane, address, elements, in.count * size);
      for (int i = 0; i < in.count; ++i)
        elements[i] = Update(in, space, elements[i], warp.rows[in.sources[i]][lane], 0);
      warp.memory->Store(in, warp, lane, address, elements, in.count * size);
      continue;
    }
    uint64_t old = 0;
    warp.memory->Load(in, warp, lane, address, &old, size);
    const uint64_t updated =
        Update(in, space, old, warp.rows[in.sources[0]][lane], warp.rows[in.sources[1]][lane]);
    warp.memory->Store(in, warp, lane, address, &updated, size);
    warp.rows[in.destinations[0]][lane] = old;
  }
}

Space TakeSpace(Decoder& d) {
  constexpr Space kSpaces[] = {Space::kGeneric, Space::kGlobal, Space::kConst,
                               Space::kShared,  Space::kLocal,  Space::kParam};
  return d.out().space = kSpaces[d.TakeAny({"global", "const", "shared", "local", "param"}) + 1];
}

bool TakeScope(Decoder& d) { return d.TakeAny({"cta", "gpu", "sys"}) >= 0; }

void SetAddress(Decoder& d, const Operand& address) {
  if (address.kind != Operand::Kind::kAddress) d.Reject("needs an address in brackets");
  Instruction& in = d.out();
  const Operand& base = address.parts[0];
  in.offset = static_cast<int64_t>(address.value);
  if (base.space != Space::kGeneric && in.space == Space::kGeneric) {
    in.offset += static_cast<int64_t>(WindowOf(base.space));
  } else if (base.space != Space::kGeneric && base.space != in.space) {
    d.Reject(std::string(base.name) + " is in another state space");
  }
  const bool is_short = base.kind == Operand::Kind::kRegister && WindowOf(in.space) != 0;
  d.SetSource(kAddressSource, base, is_short ? kU32 : kU64, /*or_wider=*/true);
}

// Decodes what ld and st share, and returns the elements of the operand that holds the data.
const Operand* DecodeAccess(Decoder& d, int data_index, std::string_view ordering) {
  Instruction& in = d.out();
  TakeSpace(d);
  in.ordered = d.TakeAny({"relaxed", ordering}) >= 0;
  if (in.ordered && !TakeScope(d)) d.Reject("needs a scope");
  if (!in.ordered) in.ordered = d.TakeAny({"weak", "volatile"}) == 1;
  in.count = 1 << (d.TakeAny({"v2", "v4"}) + 1);
  in.type = d.TakeType("b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64");
  if (in.count * in.type.bits > 8 * kMaxAccessBytes) d.Reject("is wider than 128 bits");
  d.ExpectOperands(2);
  SetAddress(d, d.operand(1 - data_index));
  const Operand& data = d.operand(data_index);
  const bool is_vector = data.kind == Operand::Kind::kVector;
  if ((is_vector ? data.parts.size() : 1) != in.count) d.Reject("has the wrong number of elements");
  return is_vector ? data.parts.data() : &data;
}

int SizeIndex(Type type) { return std::countr_zero(type.bits / 8u); }

void DecodeLoad(Decoder& d) {
  constexpr Execute kLoads[] = {Load<uint8_t>, Load<uint16_t>, Load<uint32_t>, Load<uint64_t>};
  Instruction& in = d.out();
  const Operand* elements = DecodeAccess(d, 0, "acquire");
  d.TakeAny({"ca", "cg", "cs", "lu", "cv"});
  in.read_only = in.space == Space::kGlobal && !in.ordered && d.Take("nc");
  d.function().has_read_only_loads |= in.read_only;
  for (int i = 0; i < in.count; ++i) d.SetDestination(i, elements[i], in.type, /*or_wider=*/true);
  in.execute = kLoads[SizeIndex(in.type)];
}

void DecodeStore(Decoder& d) {
  constexpr Execute kStores[] = {Store<uint8_t>, Store<uint16_t>, Store<uint32_t>, Store<uint64_t>};
  Instruction& in = d.out();
  const Operand* elements = DecodeAccess(d, 1, "release");
  d.TakeAny({"wb", "cg", "cs", "wt"});
  if (in.space == Space::kConst) d.Reject("constant memory is read-only");
  for (int i = 0; i < in.count; ++i) d.SetSource(i, elements[i], in.type, /*or_wider=*/true);
  in.execute = kStores[SizeIndex(in.type)];
}

std::string_view AtomicTypes(int mode) {
  switch (mode) {
    case kAdd: return "u32 s32 u64 f16 f16x2 f32 f64";
    case kMin:
    case kMax: return "u32 s32 u64 s64";
    case kInc:
    case kDec: return "u32";
    case kSwap: return "b16 b32 b64";
    default: return "b32 b64";
  }
}

// red is atom without a result.
void DecodeAtomic(Decoder& d) {
  Instruction& in = d.out();
  const int results = d.opcode() == "atom";
  in.space = d.Take("global")   ? Space::kGlobal
             : d.Take("shared") ? Space::kShared
                                : Space::kGeneric;
  if (d.TakeAny({"relaxed", "release"}) < 0 && results != 0) d.TakeAny({"acquire", "acq_rel"});
  TakeScope(d);
  in.mode = d.TakeOne({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"});
  if (results == 0 && in.mode >= kExchange) d.Reject("needs atom, which has a result");
  in.type = d.TakeType(AtomicTypes(in.mode));
  if (in.type.bits == 16) d.RequireTarget(70, 63);
  if (in.type.is_float() && (in.type.bits == 16 || in.type.packed)) d.TakeOne({"noftz"});
  const int sources = in.mode == kSwap ? 2 : 1;
  d.ExpectOperands(results + 1 + sources);
  if (results != 0) d.SetDestination(0, d.operand(0), in.type);
  SetAddress(d, d.operand(results));
  in.count = 1 << (d.TakeAny({"v2", "v4"}) + 1);
  if (in.count > 1) {
    d.RequireTarget(90, 81);
    if (results != 0 || in.space != Space::kGlobal || !in.type.is_float() || in.type.bits != 32 ||
        in.type.packed) {
      d.Reject("takes a vector only as red.global.add of f32");
    }
    if (d.operand(1).parts.size() != in.count) d.Reject("has the wrong number of elements");
    for (int i = 0; i < in.count; ++i) d.SetSource(i, d.operand(1).parts[i], in.type);
  } else {
    for (int i = 0; i < sources; ++i) d.SetSource(i, d.operand(results + 1 + i), in.type);
  }
  in.ordered = true;
  in.execute = Atomic;
}

void DecodeConvertAddress(Decoder& d) {
  const bool from_generic = d.Take("to");
  const Space space = TakeSpace(d);
  if (space == Space::kGeneric) d.Reject("needs a state space");
  if (space == Space::kParam) d.RequireTarget(70, 77);
  d.SetOperands(d.TakeType("u64"), {kU64});
  d.out().offset = static_cast<int64_t>(from_generic ? -WindowOf(space) : WindowOf(space));
  d.out().execute = EachLane<[](In in, Sources x) { return x.a + in.offset; }>;
}

void DecodeTestSpace(Decoder& d) {
  const Space space = TakeSpace(d);
  if (space == Space::kGeneric || space == Space::kConst) d.Reject("needs a known state space");
  d.SetOperands(kPredicate, {kU64});
  d.out().execute = EachLane<[](In in, Sources x) { return SpaceOf(x.a) == in.space; }>;
}

// Accesses take effect at once and in order, so a fence has nothing to do.
void DecodeFence(Decoder& d) {
  if (d.opcode() == "membar") {
    d.TakeOne({"cta", "gl", "sys"});
  } else {
    if (d.TakeAny({"sc", "acq_rel", "acquire", "release"}) >= 2) d.RequireTarget(90, 86);
    if (!TakeScope(d)) d.Reject("needs a scope");
  }
  d.ExpectOperands(0);
  d.out().execute = [](In, Warp&, LaneMask) {};
}

}  // namespace

Rules MemoryRules() {
  return {
      {"ld", DecodeLoad},
      {"st", DecodeStore},
      {"atom", DecodeAtomic},
      {"red", DecodeAtomic},
      {"cvta", DecodeConvertAddress},
      {"isspacep", DecodeTestSpace},
      {"fence", DecodeFence},
      {"membar", DecodeFence},
  };
}

}  // namespace cuda_stand_in

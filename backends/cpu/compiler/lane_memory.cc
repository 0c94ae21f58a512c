#include "backends/cpu/compiler/lane_memory.h"

#include <cstddef>
#include <iterator>
#include <optional>

#include "absl/strings/str_cat.h"
#include "backends/cpu/kernel_call.h"
#include "backends/llvm/arithmetic.h"
#include "backends/llvm/emitter.h"
#include "ir/base/scalar.h"
#include "llvm/IR/IntrinsicsX86.h"

namespace tracejit::cpu {
namespace {

using codegen::Builder;
using codegen::Odds;
using llvm::Value;
using Rmw = llvm::AtomicRMWInst;

constexpr auto kRelaxed = llvm::AtomicOrdering::Monotonic;

Value* ZeroLike(const Value* value) { return llvm::Constant::getNullValue(value->getType()); }

// The integer ops that the processor can do atomically, or that LLVM knows a loop for.
std::optional<Rmw::BinOp> IntegerUpdate(ReduceOp op, Type type) {
  if (IsFloat(type)) return std::nullopt;
  switch (op) {
    case ReduceOp::kAdd: return Rmw::Add;
    case ReduceOp::kAnd: return Rmw::And;
    case ReduceOp::kOr: return Rmw::Or;
    default: return std::nullopt;
  }
}

}  // namespace

Value* LaneMemory::Load(Type type, uint32_t lanes, Value* address) {
  return b_.CreateAlignedLoad(b_.TypeOf(type, lanes), address, llvm::Align(SizeOf(type)));
}

llvm::StoreInst* LaneMemory::Store(Value* value, Value* address) {
  return b_.CreateAlignedStore(value, address,
                               llvm::Align(value->getType()->getScalarSizeInBits() / 8));
}

Value* LaneMemory::Element(Type type, Value* array, Value* position) {
  return Load(type, 1, b_.ElementAddress(type, array, position));
}

Value* LaneMemory::Temporary(int number) {
  llvm::AllocaInst*& memory = temporaries_[number];
  if (memory == nullptr || memory->getFunction() != b_.function()) {
    memory = b_.Local(llvm::ArrayType::get(b_.getInt64Ty(), 2 * layout_.lanes));
    memory->setAlignment(llvm::Align(64));
  }
  return memory;
}

Value* LaneMemory::Spill(int temporary, Value* vector) {
  Value* memory = Temporary(temporary);
  // Volatile, or LLVM would replace the scalar loads with slower extractions.
  Store(vector, memory)->setVolatile(true);
  return memory;
}

Value* LaneMemory::SpillActiveIndices(const IndexedAccess& access) {
  return Spill(0, b_.CreateSelect(access.mask, access.index, ZeroLike(access.index)));
}

// LLVM repeats a comparison in each block that uses it, and would pack any other mask into bytes.
Value* LaneMemory::Lasting(Value* mask) {
  if (!layout_.wide_masks() || Builder::LanesOf(mask) == 1) return mask;
  return b_.CreateIsNeg(codegen::SignsOf(b_, mask));
}

// The test costs a third of a gather, so after a few misses in a row it rests for a while.
IndexPattern LaneMemory::Examine(const IndexedAccess& access) {
  constexpr uint32_t kMisses = 4;
  constexpr uint32_t kPeriod = 64;
  llvm::AllocaInst* misses = b_.Local(b_.getInt32Ty());
  {
    const Builder::InsertPointGuard guard(b_);
    b_.SetInsertPoint(misses->getParent(), std::next(misses->getIterator()));
    b_.CreateStore(b_.getInt32(0), misses);
  }
  Value* count = b_.CreateLoad(b_.getInt32Ty(), misses);
  Value* next = b_.CreateAdd(count, b_.getInt32(1));
  b_.CreateStore(next, misses);
  llvm::AllocaInst* first = b_.Local(b_.getInt32Ty());
  b_.CreateStore(b_.getInt32(0), first);

  const auto test = [&] {
    Value* active = b_.CreateZExt(b_.MaskBits(access.mask), b_.getInt32Ty());
    Value* lowest = b_.CreateBinaryIntrinsic(
        llvm::Intrinsic::cttz, b_.CreateOr(active, 1U << (layout_.lanes - 1)), b_.getTrue());
    Value* index = Element(Type::kUInt32, Spill(0, access.index), lowest);
    b_.CreateStore(index, first);
    Value* equal = b_.MaskBits(b_.CreateICmpEQ(access.index, b_.Splat(index, layout_.lanes)));
    // Both conditions in one test: with no active lane the difference wraps around.
    Value* is_one = b_.CreateICmpULT(b_.CreateSub(active, b_.getInt32(1)),
                                     b_.CreateAnd(b_.CreateZExt(equal, b_.getInt32Ty()), active));
    Value* kind = b_.IfElse(
        is_one, Odds::kEven, [&] { return b_.getInt32(IndexPattern::kOne); },
        [&] {
          return b_.CreateSelect(AllActiveAt(access, index, /*consecutive=*/true),
                                 b_.getInt32(IndexPattern::kConsecutive),
                                 b_.getInt32(IndexPattern::kAnywhere));
        });
    b_.CreateStore(b_.CreateSelect(b_.CreateIsNull(kind), next, b_.getInt32(0)), misses);
    return kind;
  };
  Value* kind = b_.IfElse(b_.CreateIsNull(b_.CreateAnd(count, kPeriod - kMisses)), Odds::kEven,
                          test, [&] { return b_.getInt32(IndexPattern::kAnywhere); });
  return {kind, b_.CreateLoad(b_.getInt32Ty(), first)};
}

Value* LaneMemory::ByPattern(const IndexedAccess& access, const Arm& one, const Arm& consecutive,
                             llvm::function_ref<Value*()> anywhere) {
  const IndexPattern pattern = access.pattern.kind != nullptr ? access.pattern : Examine(access);
  const auto is = [&](IndexPattern::Kind kind, const Arm& arm) {
    return arm ? b_.CreateICmpEQ(pattern.kind, b_.getInt32(kind)) : b_.getFalse();
  };
  return b_.IfElse(
      is(IndexPattern::kOne, one), Odds::kEven, [&] { return one(pattern.first); },
      [&] {
        return b_.IfElse(
            is(IndexPattern::kConsecutive, consecutive), Odds::kEven,
            [&] { return consecutive(pattern.first); }, anywhere);
      });
}

Value* LaneMemory::Outline(const std::string& name, llvm::Type* result, const IndexedAccess& access,
                           Values values, AccessBody body) {
  if (!access.is_outlined) return body(access, values);
  llvm::SmallVector<Value*> arguments = {access.base, access.index, access.mask,
                                         access.shared != nullptr ? access.shared : b_.getFalse()};
  arguments.append(values.begin(), values.end());
  if (access.sink != nullptr) arguments.push_back(access.sink);
  if (access.sampler != nullptr) arguments.push_back(access.sampler);
  const std::string signature =
      absl::StrCat(name, ".", Name(access.type), ".", Builder::LanesOf(access.index), ".",
                   Builder::LanesOf(access.mask), access.structured ? ".structured" : "");
  return b_.CallHelper(signature, result, arguments, [&](Values p) {
    return body({access.type, p[0], p[1], p[2], access.structured, p[3],
                 access.sampler != nullptr ? p.back() : nullptr,
                 access.sink != nullptr ? p[4 + values.size()] : nullptr},
                p.slice(4, values.size()));
  });
}

Value* LaneMemory::AllActiveAt(const IndexedAccess& access, Value* first, bool consecutive) {
  Value* expected = b_.Splat(first, layout_.lanes);
  if (consecutive) expected = b_.CreateAdd(expected, b_.Iota(layout_.lanes));
  return b_.All(b_.CreateAnd(access.mask, b_.CreateICmpEQ(access.index, expected)));
}

Value* LaneMemory::Gather(const IndexedAccess& access) {
  if (Builder::LanesOf(access.index) == 1) {
    Value* element = Element(access.type, access.base,
                             b_.CreateSelect(access.mask, access.index, b_.getInt32(0)));
    return b_.CreateSelect(access.mask, element, ZeroLike(element));
  }
  if (access.is_outlined && !access.structured &&
      HasGatherInstruction(layout_.options.instructions, access.type)) {
    return GatherAnywhere(access, /*by_instruction=*/true);
  }
  return Outline("gather", b_.TypeOf(access.type, layout_.lanes), access, {},
                 [&](const IndexedAccess& a, Values) {
                   return a.structured ? GatherStructured(a) : GatherUnstructured(a);
                 });
}

Value* LaneMemory::GatherUnstructured(const IndexedAccess& access) {
  const auto from_one = [&](Value* index) {
    Value* element = b_.Splat(Element(access.type, access.base, index), layout_.lanes);
    return b_.CreateSelect(access.mask, element, ZeroLike(element));
  };
  const auto from_consecutive = [&](Value* first) {
    return Load(access.type, layout_.lanes, b_.ElementAddress(access.type, access.base, first));
  };
  const auto anywhere = [&] {
    return ByPattern(access, from_one, from_consecutive,
                     [&] { return GatherAnywhere(access, !layout_.options.has_slow_gathers); });
  };
  if (!layout_.options.thorough || SizeOf(access.type) != 4 ||
      !HasGatherInstruction(layout_.options.instructions, access.type))
    return anywhere();
  return GatherFromShortTable(access, anywhere);
}

// A table of a few materials fits into a register, where one permutation reads it for all lanes.
Value* LaneMemory::GatherFromShortTable(const IndexedAccess& access,
                                        llvm::function_ref<Value*()> otherwise) {
  constexpr uint32_t kPage = 4096;
  const uint32_t lanes = layout_.lanes;
  // The array may end before the vector does, but the page of its first element is there.
  Value* offset = b_.CreateAnd(b_.CreatePtrToInt(access.base, b_.getInt64Ty()), kPage - 1);
  Value* is_readable = b_.CreateICmpULE(offset, b_.getInt64(kPage - lanes * SizeOf(access.type)));
  Value* is_beyond = b_.CreateIsNotNull(b_.CreateAnd(access.index, ~(lanes - 1)));
  Value* is_short = b_.CreateNot(b_.Any(b_.CreateAnd(access.mask, is_beyond)));
  const auto permute = [&] {
    Value* table = b_.CreateFreeze(Load(Type::kUInt32, lanes, access.base));
    const llvm::Intrinsic::ID id =
        lanes == 8 ? llvm::Intrinsic::x86_avx2_permd : llvm::Intrinsic::x86_avx512_permvar_si_512;
    Value* words = b_.CreateIntrinsic(id, {}, {table, b_.CreateFreeze(access.index)});
    return b_.CreateBitCast(b_.CreateSelect(access.mask, words, ZeroLike(words)),
                            b_.TypeOf(access.type, lanes));
  };
  return b_.IfElse(b_.CreateAnd(is_short, is_readable), Odds::kEven, permute, otherwise);
}

Value* LaneMemory::GatherStructured(const IndexedAccess& access) {
  Value* first = b_.CreateExtractElement(access.index, uint64_t{0});
  Value* address = b_.ElementAddress(access.type, access.base, first);
  return b_.IfElse(
      AllActiveAt(access, first, /*consecutive=*/true), Odds::kEven,
      [&] { return Load(access.type, layout_.lanes, address); },
      [&] {
        return b_.IfElse(
            AllActiveAt(access, first, /*consecutive=*/false), Odds::kEven,
            [&] { return b_.Splat(Load(access.type, 1, address), layout_.lanes); },
            [&] { return GatherAnywhere(access, !layout_.options.has_slow_gathers); });
      });
}

Value* LaneMemory::GatherAnywhere(const IndexedAccess& access, bool by_instruction) {
  llvm::Type* type = b_.TypeOf(access.type, layout_.lanes);
  Value* zero = llvm::Constant::getNullValue(type);
  if (by_instruction && HasGatherInstruction(layout_.options.instructions, access.type)) {
    // The instruction takes signed indices, so they count from the middle of the range.
    constexpr uint32_t kMiddle = uint32_t{1} << 31;
    Value* middle = b_.ElementAddress(access.type, access.base, b_.getInt32(kMiddle));
    Value* addresses =
        b_.CreateGEP(type->getScalarType(), middle, b_.CreateXor(access.index, kMiddle));
    return b_.CreateMaskedGather(type, addresses, llvm::Align(SizeOf(access.type)), access.mask,
                                 zero);
  }
  Value* indices = SpillActiveIndices(access);
  Value* result = llvm::PoisonValue::get(type);
  for (uint32_t lane = 0; lane < layout_.lanes; ++lane) {
    Value* index = Element(Type::kUInt32, indices, b_.getInt32(lane));
    result = b_.CreateInsertElement(result, Element(access.type, access.base, index), lane);
  }
  return b_.CreateSelect(access.mask, result, zero);
}

Value* LaneMemory::IfShared(const IndexedAccess& access, llvm::function_ref<Value*(bool)> body) {
  return b_.IfElse(
      access.shared, Odds::kUnlikely, [&] { return body(true); }, [&] { return body(false); });
}

Value* LaneMemory::UpdateByRetrying(ReduceOp op, Type type, Value* address, Value* value) {
  llvm::Type* word = b_.TypeOf(UnsignedLike(type));
  llvm::LoadInst* first = b_.CreateLoad(word, address);
  first->setAtomic(kRelaxed);
  llvm::BasicBlock* retry = b_.NewBlock("retry");
  llvm::BasicBlock* done = b_.NewBlock("updated");
  b_.CreateBr(retry);
  b_.SetInsertPoint(retry);
  llvm::PHINode* seen = b_.CreatePHI(word, 2);
  Value* old = b_.CreateBitCast(seen, value->getType());
  Value* wanted = b_.CreateBitCast(codegen::EmitCombine(b_, op, type, old, value), word);
  Value* outcome = b_.CreateAtomicCmpXchg(address, seen, wanted, {}, kRelaxed, kRelaxed);
  seen->addIncoming(first, first->getParent());
  seen->addIncoming(b_.CreateExtractValue(outcome, 0), retry);
  b_.Branch(b_.CreateExtractValue(outcome, 1), done, retry, Odds::kLikely);
  b_.SetInsertPoint(done);
  return old;
}

Value* LaneMemory::Update(ReduceOp op, Type type, Value* address, Value* value, bool atomic) {
  if (op == ReduceOp::kNone) {
    Store(value, address);
    return nullptr;
  }
  if (!atomic) {
    Value* old = Load(type, Builder::LanesOf(value), address);
    Store(codegen::EmitCombine(b_, op, type, old, value), address);
    return old;
  }
  if (const auto native = IntegerUpdate(op, type)) {
    return b_.CreateAtomicRMW(*native, address, value, {}, kRelaxed);
  }
  return UpdateByRetrying(op, type, address, value);
}

Value* LaneMemory::Update(AtomicOp op, Type type, Value* address, Values values, bool atomic) {
  if (op == AtomicOp::kAdd) return Update(ReduceOp::kAdd, type, address, values[0], atomic);
  llvm::Type* word = b_.TypeOf(UnsignedLike(type));
  Value* wanted = b_.CreateBitCast(values[0], word);
  Value* expected = op == AtomicOp::kExchange ? nullptr : b_.CreateBitCast(values[1], word);
  Value* old = nullptr;
  if (!atomic) {
    old = Load(UnsignedLike(type), 1, address);
    if (expected != nullptr) wanted = b_.CreateSelect(b_.CreateICmpEQ(old, expected), wanted, old);
    Store(wanted, address);
  } else if (expected == nullptr) {
    old = b_.CreateAtomicRMW(Rmw::Xchg, address, wanted, {}, kRelaxed);
  } else {
    old = b_.CreateExtractValue(
        b_.CreateAtomicCmpXchg(address, expected, wanted, {}, kRelaxed, kRelaxed), 0);
  }
  return b_.CreateBitCast(old, values[0]->getType());
}

// Whether lanes may combine with each other before they combine with the element. Float16 would
// lose more than an element's rounding by it.
bool LaneMemory::CanPrecombine(ReduceOp op, Type type) const {
  if (op == ReduceOp::kNone || type == Type::kFloat16) return false;
  return !IsFloat(type) || !layout_.options.ordered;
}

void LaneMemory::Scatter(const IndexedAccess& access, ReduceOp op, Value* value) {
  if (!access.is_outlined && !access.is_plain && op != ReduceOp::kNone) {
    const auto scatter = [&](bool is_plain) -> Value* {
      IndexedAccess known = access;
      known.is_plain = is_plain;
      known.is_outlined = !is_plain;
      if (is_plain) known.shared = b_.getFalse();
      Scatter(known, op, value);
      return nullptr;
    };
    b_.IfElse(
        MayCall(access, 1), Odds::kUnlikely, [&] { return scatter(false); },
        [&] { return scatter(true); });
    return;
  }
  Outline(absl::StrCat("scatter", static_cast<int>(op)), nullptr, access, {value},
          [&](IndexedAccess a, Values values) -> Value* {
            if (op == ReduceOp::kNone) a.shared = b_.getFalse();
            const uint32_t lanes = Builder::LanesOf(a.mask);
            if (Builder::LanesOf(a.index) > 1) {
              ScatterByPattern(a, op, values[0]);
            } else if (lanes == 1 || CanPrecombine(op, a.type)) {
              b_.If(b_.Any(a.mask), Odds::kEven, [&] { ScatterToOne(a, op, values[0]); });
            } else {
              a.index = b_.Splat(a.index, lanes);
              ScatterAnywhere(a, op, values[0]);
            }
            return nullptr;
          });
}

void LaneMemory::Send(const IndexedAccess& access, ReduceOp op, Value* indices, Value* values,
                      Value* bits) {
  static_assert(offsetof(ScatterSink, take) == 0);
  llvm::Type* pointer = b_.getPtrTy();
  llvm::Type* word = b_.getInt32Ty();
  llvm::CallInst* call = b_.CreateCall(
      llvm::FunctionType::get(b_.getVoidTy(), {pointer, word, pointer, pointer, word, word},
                              /*isVarArg=*/false),
      b_.CreateLoad(pointer, access.sink),
      {access.sink, b_.getInt32(static_cast<uint32_t>(op)), indices, values,
       b_.CreateZExt(bits, word), b_.getInt32(bits->getType()->getIntegerBitWidth())});
  // Registers are then saved around the call, and not on the path that has none.
  call->addFnAttr(llvm::Attribute::Cold);
  call->setDoesNotThrow();
}

Value* LaneMemory::MayCall(const IndexedAccess& access, size_t count) {
  if (access.sampler == nullptr) return access.shared;
  static_assert(offsetof(TermSampler, countdown) == 0);
  return b_.CreateOr(access.shared, b_.CreateICmpSLT(Load(Type::kInt32, 1, access.sampler),
                                                     b_.getInt32(count * TermSampler::kLanes)));
}

Value* LaneMemory::CountDown(const IndexedAccess& access, uint32_t lanes, size_t count) {
  if (access.sampler == nullptr) return nullptr;
  Value* left = b_.CreateSub(Load(Type::kInt32, 1, access.sampler),
                             b_.getInt32(count * TermSampler::Charge(lanes)));
  Store(left, access.sampler);
  return left;
}

void LaneMemory::Sample(const IndexedAccess& access, Value* mask,
                        llvm::function_ref<std::array<Value*, 2>()> spill) {
  const uint32_t lanes = Builder::LanesOf(mask);
  Value* left = CountDown(access, lanes, 1);
  if (left == nullptr || access.is_plain) return;
  b_.If(b_.CreateIsNeg(left), Odds::kUnlikely, [&] {
    const auto [indices, values] = spill();
    llvm::Type* pointer = b_.getPtrTy();
    llvm::Type* word = b_.getInt32Ty();
    llvm::CallInst* call = b_.CreateCall(
        llvm::FunctionType::get(b_.getVoidTy(), {pointer, pointer, pointer, pointer, word, word},
                                /*isVarArg=*/false),
        b_.CreateLoad(pointer,
                      b_.CreatePtrAdd(access.sampler, b_.getInt64(offsetof(TermSampler, take)))),
        {access.sampler, access.base, indices, values, b_.CreateZExt(b_.MaskBits(mask), word),
         b_.getInt32(lanes)});
    call->addFnAttr(llvm::Attribute::Cold);
    call->setDoesNotThrow();
  });
}

Value* LaneMemory::NeutralWhereInactive(const IndexedAccess& access, ReduceOp op, Value* value) {
  Value* neutral = b_.Literal(access.type, Identity(op, access.type), layout_.lanes);
  if (op == ReduceOp::kAdd && IsFloat(access.type)) neutral = b_.CreateFNeg(neutral);
  return b_.CreateSelect(access.mask, value, neutral);
}

void LaneMemory::ScatterToOne(const IndexedAccess& access, ReduceOp op, Value* value) {
  if (Builder::LanesOf(value) > 1) {
    value = codegen::EmitHorizontal(b_, op, access.type, NeutralWhereInactive(access, op, value));
  }
  IfShared(access, [&](bool shared) -> Value* {
    if (shared) {
      Send(access, op, Spill(0, access.index), Spill(1, value), b_.getTrue());
      return nullptr;
    }
    Update(op, access.type, b_.ElementAddress(access.type, access.base, access.index), value,
           false);
    Sample(access, b_.getTrue(),
           [&] { return std::array{Spill(0, access.index), Spill(1, value)}; });
    return nullptr;
  });
}

void LaneMemory::ScatterByPattern(IndexedAccess access, ReduceOp op, Value* value) {
  const auto to_one = [&](Value* index) -> Value* {
    IndexedAccess one = access;
    one.index = index;
    ScatterToOne(one, op, value);
    return nullptr;
  };
  const auto to_consecutive = [&](Value* first) -> Value* {
    Update(op, access.type, b_.ElementAddress(access.type, access.base, first), value, false);
    Sample(access, access.mask,
           [&] { return std::array{Spill(0, access.index), Spill(1, value)}; });
    return nullptr;
  };
  if (access.pattern.kind == nullptr) access.pattern = Examine(access);
  // The sink takes consecutive lanes like any others.
  Value* kept = b_.CreateSelect(access.shared, b_.getInt32(IndexPattern::kOne), b_.getInt32(~0U));
  access.pattern.kind = b_.CreateAnd(access.pattern.kind, kept);
  ByPattern(access, CanPrecombine(op, access.type) ? to_one : Arm(), to_consecutive,
            [&]() -> Value* {
              ScatterAnywhere(access, op, value);
              return nullptr;
            });
}

void LaneMemory::ScatterAnywhere(const IndexedAccess& access, ReduceOp op, Value* value) {
  Value* indices = Spill(0, access.index);
  Value* values = Spill(1, value);
  Value* bits = b_.MaskBits(access.mask);
  const auto update = [&](Value* lane) {
    Value* index = Element(Type::kUInt32, indices, lane);
    Update(op, access.type, b_.ElementAddress(access.type, access.base, index),
           Element(access.type, values, lane), false);
  };
  const auto every_lane = [&]() -> Value* {
    for (uint32_t lane = 0; lane < layout_.lanes; ++lane) update(b_.getInt32(lane));
    return nullptr;
  };
  const auto active_lanes = [&] {
    return IfShared(access, [&](bool shared) -> Value* {
      shared ? Send(access, op, indices, values, bits) : b_.ForEachBit(bits, update);
      return nullptr;
    });
  };
  if (access.structured || access.type == Type::kFloat16) {
    active_lanes();
  } else {
    b_.IfElse(b_.CreateAnd(b_.All(access.mask), b_.CreateNot(access.shared)), Odds::kEven,
              every_lane, active_lanes);
  }
  Sample(access, access.mask, [&] { return std::array{indices, values}; });
}

Value* LaneMemory::Atomic(const IndexedAccess& access, AtomicOp op, Value* value, Value* expected) {
  return Outline(absl::StrCat("atomic", static_cast<int>(op)), value->getType(), access,
                 {value, expected != nullptr ? expected : value},
                 [&](const IndexedAccess& a, Values values) {
                   const bool counts = op == AtomicOp::kAdd && IsInteger(a.type) &&
                                       Builder::LanesOf(a.index) < Builder::LanesOf(a.mask);
                   return counts ? AtomicAddToOne(a, values[0]) : AtomicEachLane(a, op, values);
                 });
}

Value* LaneMemory::AtomicEachLane(const IndexedAccess& access, AtomicOp op, Values values) {
  const uint32_t lanes = Builder::LanesOf(access.mask);
  Value* indices = Spill(0, b_.Splat(access.index, lanes));
  Value* wanted = Spill(1, values[0]);
  Value* expected = Spill(2, values[1]);
  Value* results = Spill(3, ZeroLike(values[0]));
  IfShared(access, [&](bool atomic) -> Value* {
    b_.ForEachBit(b_.MaskBits(access.mask), [&](Value* lane) {
      Value* address =
          b_.ElementAddress(access.type, access.base, Element(Type::kUInt32, indices, lane));
      Value* old = Update(
          op, access.type, address,
          {Element(access.type, wanted, lane), Element(access.type, expected, lane)}, atomic);
      Store(old, b_.ElementAddress(access.type, results, lane));
    });
    return nullptr;
  });
  return Load(access.type, lanes, results);
}

// A counter takes one update for the vector, and a prefix sum gives each lane its share.
Value* LaneMemory::AtomicAddToOne(const IndexedAccess& access, Value* value) {
  const int lanes = static_cast<int>(layout_.lanes);
  Value* zero = ZeroLike(value);
  const auto count = [&] {
    Value* own = b_.CreateSelect(access.mask, value, zero);
    Value* sums = own;
    for (int step = 1; step < lanes; step *= 2) {
      llvm::SmallVector<int, 16> shifted;
      for (int lane = 0; lane < lanes; ++lane) shifted.push_back(lane < step ? lanes : lane - step);
      sums = b_.CreateAdd(sums, b_.CreateShuffleVector(sums, zero, shifted));
    }
    Value* total = b_.CreateExtractElement(sums, lanes - 1);
    Value* address = b_.ElementAddress(access.type, access.base, access.index);
    Value* old = IfShared(access, [&](bool atomic) {
      return Update(ReduceOp::kAdd, access.type, address, total, atomic);
    });
    return b_.CreateSelect(access.mask, b_.CreateAdd(b_.Splat(old, lanes), b_.CreateSub(sums, own)),
                           zero);
  };
  return b_.IfElse(b_.Any(access.mask), Odds::kEven, count, [&] { return zero; });
}

void LaneMemory::Report(Value* record, Value* index, Value* mask) {
  // No call, even on this cold path: it would clobber every vector register, and the register
  // allocator takes long to work around that.
  b_.If(b_.Any(mask), Odds::kUnlikely, [&] {
    Value* lowest = Load(Type::kUInt32, layout_.lanes, record);
    Value* lower =
        b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, lowest, b_.Splat(index, layout_.lanes));
    Store(b_.CreateSelect(mask, lower, lowest), record);
    Store(b_.getInt32(0), b_.ElementAddress(Type::kUInt32, record, b_.getInt32(layout_.lanes)));
  });
}

void LaneMemory::PublishReport(Value* record, Value* site) {
  Value* reported = b_.CreateIsNull(Element(Type::kUInt32, record, b_.getInt32(layout_.lanes)));
  b_.If(reported, Odds::kUnlikely, [&] {
    Value* lowest = codegen::EmitHorizontal(b_, ReduceOp::kMin, Type::kUInt32,
                                            Load(Type::kUInt32, layout_.lanes, record));
    b_.CreateAtomicRMW(Rmw::UMin, site, b_.CreateZExt(lowest, b_.getInt64Ty()), {}, kRelaxed);
  });
}

void LaneMemory::ReportWithSize(Value* site, Value* index, Value* mask, Value* size) {
  if (Builder::LanesOf(index) > 1) {
    index = codegen::EmitHorizontal(
        b_, ReduceOp::kMin, Type::kUInt32,
        b_.CreateSelect(mask, index, llvm::Constant::getAllOnesValue(index->getType())));
  }
  Value* word = b_.CreateOr(b_.CreateShl(b_.CreateZExt(size, b_.getInt64Ty()), 32),
                            b_.CreateZExt(index, b_.getInt64Ty()));
  b_.CreateAtomicRMW(Rmw::UMin, site, word, {}, kRelaxed);
}

}  // namespace tracejit::cpu

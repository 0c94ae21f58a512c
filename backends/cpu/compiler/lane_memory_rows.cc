// Accesses along the rows of a grid. Whether a vector lies wholly inside the box and within one
// row, or wholly outside, follows from the number of its first lane. It then takes one plain access
// or none, and only the vectors at the edges compute their indices and masks.

#include "backends/cpu/compiler/lane_memory.h"
#include "llvm/Analysis/VectorUtils.h"

namespace tracejit::cpu {
namespace {

using codegen::Builder;
using codegen::Odds;
using llvm::Value;

constexpr int kDeepestFormula = 12;
// So few lanes at the start or the end of a launch are taken for its first or last rows.
constexpr uint32_t kLongestEdge = 8192;

// Lane 0 of `vector`, by scalar arithmetic as far as possible.
Value* FirstLane(Builder& b, Value* vector, int depth = kDeepestFormula) {
  if (auto* constant = llvm::dyn_cast<llvm::Constant>(vector))
    return constant->getAggregateElement(0U);
  if (Value* scalar = llvm::getSplatValue(vector)) return scalar;
  auto* binary = llvm::dyn_cast<llvm::BinaryOperator>(vector);
  if (binary == nullptr || depth == 0) return b.CreateExtractElement(vector, uint64_t{0});
  Value* left = FirstLane(b, binary->getOperand(0), depth - 1);
  return b.CreateBinOp(binary->getOpcode(), left, FirstLane(b, binary->getOperand(1), depth - 1));
}

// The same vector, computed anew here, so that the code before need not compute it.
Value* Recompute(Builder& b, Value* vector, int depth = kDeepestFormula) {
  if (depth == 0 || !vector->getType()->isVectorTy() ||
      !llvm::isa<llvm::BinaryOperator, llvm::CmpInst, llvm::CastInst, llvm::ShuffleVectorInst,
                 llvm::InsertElementInst>(vector)) {
    return vector;
  }
  llvm::Instruction* copy = llvm::cast<llvm::Instruction>(vector)->clone();
  for (llvm::Use& operand : copy->operands()) operand.set(Recompute(b, operand.get(), depth - 1));
  return b.Insert(copy);
}

IndexedAccess Recomputed(Builder& b, IndexedAccess access) {
  access.index = Recompute(b, access.index);
  access.mask = Recompute(b, access.mask);
  return access;
}

bool IsNowhere(const Value* mask) {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(mask);
  return constant != nullptr && constant->isNullValue();
}

bool IsEverywhere(const Value* mask) {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(mask);
  return constant != nullptr && constant->isAllOnesValue();
}

// The bits of consecutive elements. `first` may lie before the array if its lane is inactive.
Value* LoadFrom(Builder& b, const IndexedAccess& access, Value* first, Value* mask) {
  const uint32_t lanes = Builder::LanesOf(mask);
  llvm::Type* words = b.TypeOf(UnsignedLike(access.type), lanes);
  Value* before = b.CreatePtrAdd(access.base, b.getInt64(-(uint64_t{lanes} * SizeOf(access.type))));
  Value* address = b.ElementAddress(access.type, before, b.CreateAdd(first, b.getInt32(lanes)));
  return b.CreateMaskedLoad(words, address, llvm::Align(SizeOf(access.type)), mask,
                            llvm::Constant::getNullValue(words));
}

}  // namespace

Value* LaneMemory::IsInside(const RowAccess& rows, const VectorPlace& place) {
  const uint32_t lanes = layout_.lanes;
  Value* inside = b_.CreateICmpULE(b_.CreateAdd(place.first_lane, b_.getInt32(lanes)), place.end);
  bool stays_in_row = rows.row == 0;
  const auto require = [&](const RowAccess::Span& span) {
    Value* offset =
        b_.CreateSub(b_.PlaceInRow(place.first_lane, span.row), b_.getInt32(span.begin));
    inside = b_.CreateAnd(inside, b_.CreateICmpULE(offset, b_.getInt32(span.extent - lanes)));
    stays_in_row |= span.row == rows.row;
  };
  for (const RowAccess::Span& span : rows.spans) {
    if (span.extent < lanes) return b_.getFalse();
    require(span);
  }
  if (!stays_in_row) require({rows.row, 0, rows.row});
  return inside;
}

Value* LaneMemory::IsOutside(const RowAccess::Span& span, const VectorPlace& place) {
  const uint32_t last = layout_.lanes - 1;
  Value* position = b_.PlaceInRow(place.first_lane, span.row);
  Value* misses = b_.CreateICmpUGE(b_.CreateAdd(position, b_.getInt32(last - span.begin)),
                                   b_.getInt32(span.extent + last));
  if (span.row % layout_.lanes == 0) return misses;
  return b_.CreateAnd(
      misses, b_.CreateICmpULT(b_.CreateAdd(position, b_.getInt32(last)), b_.getInt32(span.row)));
}

// One masked load for each row that the vector touches.
Value* LaneMemory::LoadRows(const IndexedAccess& access, const RowAccess& rows) {
  const uint32_t lanes = layout_.lanes;
  // A load without active lanes is harmless anywhere, but takes very long on a page that is absent.
  Value* is_needed = b_.Any(access.mask);
  const auto load = [&](uint32_t lane, Value* mask) {
    Value* first = b_.CreateSub(b_.CreateExtractElement(access.index, lane), b_.getInt32(lane));
    return LoadFrom(b_, access, b_.CreateSelect(is_needed, first, b_.getInt32(0)), mask);
  };
  llvm::Type* result = b_.TypeOf(access.type, lanes);
  if (rows.row == 0) return b_.CreateBitCast(load(0, access.mask), result);
  Value* first = b_.Splat(b_.CreateExtractElement(access.index, uint64_t{0}), lanes);
  Value* in_first = b_.CreateICmpEQ(access.index, b_.CreateAdd(first, b_.Iota(lanes)));
  Value* early = load(0, b_.CreateAnd(access.mask, in_first));
  Value* late = load(lanes - 1, b_.CreateAnd(access.mask, b_.CreateNot(in_first)));
  return b_.CreateBitCast(b_.CreateOr(early, late), result);
}

Value* LaneMemory::GatherAlongRows(const IndexedAccess& access, const RowAccess& rows,
                                   const VectorPlace& place) {
  llvm::Type* type = b_.TypeOf(access.type, layout_.lanes);
  if (IsNowhere(access.mask)) return llvm::Constant::getNullValue(type);
  if (!rows.has_box) return LoadRows(access, place.is_interior ? RowAccess() : rows);
  const auto at_edge = [&] { return LoadRows(Recomputed(b_, access), rows); };
  const auto whole = [&] {
    return Load(access.type, layout_.lanes,
                b_.ElementAddress(access.type, access.base, FirstLane(b_, access.index)));
  };
  if (place.is_interior && IsEverywhere(access.mask)) return whole();
  if (place.is_interior && llvm::isa<llvm::Constant>(access.mask)) {
    Value* loaded = LoadFrom(b_, access, FirstLane(b_, access.index), access.mask);
    return b_.CreateBitCast(loaded, type);
  }
  const auto inside = [&] {
    return b_.IfElse(IsInside(rows, place), Odds::kLikely, whole, at_edge);
  };
  // A thin box is an edge of the grid, which most vectors miss.
  for (const RowAccess::Span& span : rows.spans) {
    if (span.extent > (span.row != 0 ? span.row / 2 : kLongestEdge)) continue;
    return b_.IfElse(
        IsOutside(span, place), Odds::kLikely, [&] { return llvm::Constant::getNullValue(type); },
        inside);
  }
  return inside();
}

void LaneMemory::StoreAlongRows(const IndexedAccess& access, const RowAccess& rows,
                                const VectorPlace& place, Value* value) {
  if (IsNowhere(access.mask)) return;
  b_.IfElse(
      place.is_interior && IsEverywhere(access.mask) ? b_.getTrue() : IsInside(rows, place),
      Odds::kLikely,
      [&]() -> Value* {
        Store(value, b_.ElementAddress(access.type, access.base, FirstLane(b_, access.index)));
        return nullptr;
      },
      [&]() -> Value* {
        IndexedAccess edge = Recomputed(b_, access);
        edge.shared = b_.getFalse();
        ScatterAnywhere(edge, ReduceOp::kNone, value);
        return nullptr;
      });
}

}  // namespace tracejit::cpu

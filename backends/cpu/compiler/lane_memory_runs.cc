// Accesses to neighbouring elements. A lane's elements are a row, which it loads or stores whole,
// and shuffles turn the rows of a vector into a column for each element. Processors shuffle fastest
// within blocks of 16 bytes, so the rows are dealt out such that no element leaves its block.

#include <algorithm>
#include <bit>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "backends/cpu/compiler/lane_memory.h"
#include "backends/llvm/arithmetic.h"
#include "llvm/Analysis/VectorUtils.h"

namespace tracejit::cpu {
namespace {

using codegen::Builder;
using codegen::Odds;
using llvm::Value;
using Vectors = LaneMemory::Vectors;

class Transposer {
 public:
  Transposer(Builder& builder, Type type, uint32_t lanes, size_t count)
      : b_(builder),
        lanes_(lanes),
        row_(std::bit_ceil(static_cast<uint32_t>(count))),
        block_(std::min<uint32_t>(16 / SizeOf(type), lanes)) {}

  // The elements of a row, with the padding after three.
  uint32_t row() const { return row_; }
  uint32_t block() const { return block_; }
  // The lane whose row starts at element `position` of the `k`-th vector of rows.
  uint32_t LaneAt(uint32_t k, uint32_t position) const {
    return position / block_ * block_ + (k * block_ + position % block_) / row_;
  }

  Vectors ToColumns(const Vectors& rows) {
    if (rows.size() == 1) return rows;
    Vectors columns(rows.size());
    for (const uint32_t parity : {0, 1}) {
      Vectors halves;
      for (size_t k = 0; k < rows.size(); k += 2) {
        halves.push_back(Shuffle(rows[k], rows[k + 1], [&](uint32_t i) {
          return (2 * i) % block_ + parity + (2 * i < block_ ? 0 : lanes_);
        }));
      }
      halves = ToColumns(halves);
      for (size_t k = 0; k < halves.size(); ++k) columns[2 * k + parity] = halves[k];
    }
    return columns;
  }

  Vectors ToRows(const Vectors& columns) {
    if (columns.size() == 1) return columns;
    std::array<Vectors, 2> halves;
    for (size_t k = 0; k < columns.size(); ++k) halves[k % 2].push_back(columns[k]);
    for (Vectors& half : halves) half = ToRows(half);
    Vectors rows;
    for (uint32_t k = 0; k < columns.size(); ++k) {
      rows.push_back(Shuffle(halves[0][k / 2], halves[1][k / 2], [&](uint32_t i) {
        return (k % 2 * block_ + i) / 2 + i % 2 * lanes_;
      }));
    }
    return rows;
  }

  Value* Slice(Value* vector, uint32_t first, uint32_t count) {
    return b_.CreateShuffleVector(vector, llvm::createSequentialMask(first, count, 0));
  }

 private:
  // Does the same in each block. `source` says what an element of the first block takes.
  Value* Shuffle(Value* x, Value* y, llvm::function_ref<uint32_t(uint32_t)> source) {
    llvm::SmallVector<int, 16> mask;
    for (uint32_t i = 0; i < lanes_; ++i) {
      mask.push_back(static_cast<int>(i / block_ * block_ + source(i % block_)));
    }
    return b_.CreateShuffleVector(x, y, mask);
  }

  Builder& b_;
  uint32_t lanes_;
  uint32_t row_;
  uint32_t block_;
};

Vectors Padded(llvm::ArrayRef<Value*> columns) {
  Vectors padded(columns);
  padded.resize(std::bit_ceil(columns.size()), columns.back());
  return padded;
}

}  // namespace

Value* LaneMemory::AnyDiffer(Values masks) {
  if (masks.empty()) return b_.getFalse();
  Value* differs = b_.CreateXor(masks[0], masks[1]);
  for (Value* mask : masks.drop_front(2))
    differs = b_.CreateOr(differs, b_.CreateXor(masks[0], mask));
  return b_.Any(differs);
}

IndexedAccess LaneMemory::MemberOf(IndexedAccess access, size_t k, Values masks) {
  access.index = b_.CreateAdd(access.index, llvm::ConstantInt::get(access.index->getType(), k));
  if (!masks.empty()) access.mask = masks[k];
  access.is_outlined = true;
  access.pattern = {};
  return access;
}

Vectors LaneMemory::GatherRun(const IndexedAccess& access, size_t count, Values masks) {
  llvm::Type* column = b_.TypeOf(access.type, layout_.lanes);
  llvm::Type* all = llvm::StructType::get(b_.getContext(), llvm::SmallVector(count, column));
  const auto together = [&](const Vectors& columns) {
    Value* aggregate = llvm::PoisonValue::get(all);
    for (unsigned k = 0; k < count; ++k) aggregate = b_.CreateInsertValue(aggregate, columns[k], k);
    return aggregate;
  };
  const auto gather = [&](const IndexedAccess& a, Values each_mask) {
    const auto one_by_one = [&] {
      Vectors columns;
      for (size_t k = 0; k < count; ++k) columns.push_back(Gather(MemberOf(a, k, each_mask)));
      return together(columns);
    };
    return b_.IfElse(AnyDiffer(each_mask), Odds::kUnlikely, one_by_one,
                     [&] { return together(GatherRows(a, count)); });
  };
  Value* results =
      Outline(absl::StrCat("gather_run", count, ".", masks.size()), all, access, masks, gather);
  Vectors columns;
  for (unsigned k = 0; k < count; ++k) columns.push_back(b_.CreateExtractValue(results, k));
  return columns;
}

Vectors LaneMemory::GatherRows(const IndexedAccess& access, size_t count) {
  Transposer transposer(b_, access.type, layout_.lanes, count);
  Value* indices = SpillActiveIndices(access);
  // Inactive lanes read the first row, which exists if any lane is active.
  Value* base = b_.CreateSelect(b_.Any(access.mask), access.base, indices);
  const auto load_row = [&](uint32_t lane) -> Value* {
    Value* address =
        b_.ElementAddress(access.type, base, Element(Type::kUInt32, indices, b_.getInt32(lane)));
    if (count == transposer.row()) return Load(access.type, count, address);
    llvm::Type* row = b_.TypeOf(access.type, transposer.row());
    Value* exists = b_.CreateICmpULT(b_.Iota(transposer.row()),
                                     b_.Literal(Type::kUInt32, count, transposer.row()));
    return b_.CreateMaskedLoad(row, address, llvm::Align(SizeOf(access.type)), exists,
                               llvm::Constant::getNullValue(row));
  };
  Vectors rows;
  for (uint32_t k = 0; k < transposer.row(); ++k) {
    llvm::SmallVector<Value*, 8> loaded;
    for (uint32_t position = 0; position < layout_.lanes; position += transposer.row()) {
      loaded.push_back(load_row(transposer.LaneAt(k, position)));
    }
    rows.push_back(llvm::concatenateVectors(b_, loaded));
  }
  Vectors columns = transposer.ToColumns(rows);
  columns.truncate(count);
  for (Value*& column : columns) {
    column = b_.CreateSelect(access.mask, column, llvm::Constant::getNullValue(column->getType()));
  }
  return columns;
}

void LaneMemory::ScatterRun(const IndexedAccess& access, ReduceOp op, Values columns,
                            Values masks) {
  const size_t count = columns.size();
  llvm::SmallVector<Value*, 8> operands(columns);
  operands.append(masks.begin(), masks.end());
  const std::string name =
      absl::StrCat("scatter", static_cast<int>(op), "_run", count, ".", masks.size());
  const auto each_member = [&](const IndexedAccess& a, Values values) -> Value* {
    for (size_t k = 0; k < count; ++k)
      Scatter(MemberOf(a, k, values.drop_front(count)), op, values[k]);
    return nullptr;
  };
  Outline(name, nullptr, access, operands, [&](const IndexedAccess& a, Values values) {
    const auto one_by_one = [&]() -> Value* {
      IndexedAccess outlined = a;
      outlined.is_outlined = true;
      return Outline(name + ".each", nullptr, outlined, values, each_member);
    };
    const auto to_one_row = [&](Value* first) -> Value* {
      ScatterToOneRow(a, op, first, values.take_front(count));
      return nullptr;
    };
    const auto to_rows = [&]() -> Value* {
      ScatterRows(a, op, values.take_front(count));
      return nullptr;
    };
    Value* differ = AnyDiffer(values.drop_front(count));
    if (op == ReduceOp::kNone) return b_.IfElse(differ, Odds::kUnlikely, one_by_one, to_rows);
    return b_.IfElse(b_.CreateOr(MayCall(a, count), differ), Odds::kUnlikely, one_by_one,
                     [&] { return ByPattern(a, to_one_row, nullptr, to_rows); });
  });
}

// Three elements are two accesses at best. And where the rows of successive lanes overlap, as the
// taps of particles do, a load that straddles an earlier store waits several times as long.
void LaneMemory::ScatterTriples(const IndexedAccess& access, ReduceOp op, Values columns) {
  Value* indices = Spill(0, access.index);
  const std::array<Value*, 3> spilled = {Spill(1, columns[0]), Spill(2, columns[1]),
                                         Spill(3, columns[2])};
  b_.ForEachBit(b_.MaskBits(access.mask), [&](Value* lane) {
    Value* row = b_.ElementAddress(access.type, access.base, Element(Type::kUInt32, indices, lane));
    for (uint32_t k = 0; k < spilled.size(); ++k) {
      Update(op, access.type, b_.ElementAddress(access.type, row, b_.getInt32(k)),
             Element(access.type, spilled[k], lane), /*atomic=*/false);
    }
  });
  CountDown(access, layout_.lanes, columns.size());
}

void LaneMemory::ScatterRows(const IndexedAccess& access, ReduceOp op, Values columns) {
  if (columns.size() == 3) return ScatterTriples(access, op, columns);
  Transposer transposer(b_, access.type, layout_.lanes, columns.size());
  Value* table = Temporary(2);
  const auto row_of = [&](Value* lane) {
    return b_.ElementAddress(access.type, table, b_.CreateMul(lane, b_.getInt32(transposer.row())));
  };
  const Vectors rows = transposer.ToRows(Padded(columns));
  for (uint32_t k = 0; k < rows.size(); ++k) {
    for (uint32_t position = 0; position < layout_.lanes; position += transposer.block()) {
      Store(transposer.Slice(rows[k], position, transposer.block()),
            row_of(b_.getInt32(transposer.LaneAt(k, position))))
          ->setVolatile(true);
    }
  }
  Value* indices = Spill(0, access.index);
  const auto update = [&](Value* lane) {
    Value* row = Load(access.type, transposer.row(), row_of(lane));
    Update(op, access.type,
           b_.ElementAddress(access.type, access.base, Element(Type::kUInt32, indices, lane)),
           transposer.Slice(row, 0, columns.size()), /*atomic=*/false);
  };
  // With fewer instructions for each lane, more of their cache misses overlap.
  const bool unrolls = layout_.options.thorough && !layout_.body.is_cut();
  b_.IfElse(
      unrolls ? b_.All(access.mask) : b_.getFalse(), Odds::kEven,
      [&]() -> Value* {
        for (uint32_t lane = 0; lane < layout_.lanes; ++lane) update(b_.getInt32(lane));
        return nullptr;
      },
      [&]() -> Value* {
        b_.ForEachBit(b_.MaskBits(access.mask), update);
        return nullptr;
      });
  CountDown(access, layout_.lanes, columns.size());
}

void LaneMemory::ScatterToOneRow(const IndexedAccess& access, ReduceOp op, Value* first,
                                 Values columns) {
  Transposer transposer(b_, access.type, layout_.lanes, columns.size());
  Vectors terms;
  for (Value* column : columns) terms.push_back(NeutralWhereInactive(access, op, column));
  const Vectors rows = transposer.ToRows(Padded(terms));
  Value* total = rows[0];
  for (Value* more : llvm::drop_begin(rows)) {
    total = codegen::EmitCombine(b_, op, access.type, total, more);
  }
  for (uint32_t half = layout_.lanes / 2; half >= transposer.row(); half /= 2) {
    total = codegen::EmitCombine(b_, op, access.type, transposer.Slice(total, 0, half),
                                 transposer.Slice(total, half, half));
  }
  Update(op, access.type, b_.ElementAddress(access.type, access.base, first),
         transposer.Slice(total, 0, columns.size()), /*atomic=*/false);
  CountDown(access, 1, columns.size());
}

}  // namespace tracejit::cpu

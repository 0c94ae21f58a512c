#include "backends/cpu/interpreter/product_handlers.h"

#include <cstring>

#include "backends/cpu/products/products.h"
#include "backends/cpu/products/stage.h"
#include "ir/base/matrix_shape.h"

namespace tracejit::cpu::interpreter {
namespace {

static_assert(kTile == kStageLanes);

Cursor<std::byte> OpenStages(const Frame& frame, size_t offset) {
  return {frame.call.scratch + frame.bytecode.stages_offset + offset, frame.bytecode.stage_bytes};
}

const Command* VectorIn(const Command* command, Frame& frame) {
  auto value = frame.Open<float>(command->in[0]);
  auto row = OpenStages(frame, StageOffset(command->imm));
  frame.ForEachTile(
      command, [&] { std::memcpy(row.tile, value.tile, kStageRowBytes); }, row, value);
  return command + 1;
}

const Command* VectorOut(const Command* command, Frame& frame) {
  auto value = frame.Open<float>(command->out);
  auto row = OpenStages(frame, StageOffset(command->imm));
  frame.ForEachTile(
      command, [&] { std::memcpy(value.tile, row.tile, kStageRowBytes); }, row, value);
  return command + 1;
}

template <Op kOp, Type kType>
const Command* Product(const Command* command, Frame& frame) {
  const uint64_t shape = frame.Open<uint64_t>(command->in[0])[0];
  auto offsets = frame.Open<uint32_t>(command->in[1]);
  auto mask = frame.Open<uint8_t>(command->in[2]);
  auto stage = OpenStages(frame, 0);
  const auto body = [&] {
    uint32_t lanes = 0;
    for (uint32_t i = 0; i < kTile; ++i) lanes |= uint32_t{mask[i]} << i;
    std::memcpy(stage.tile, offsets.tile, kStageRowBytes);
    RoutineOf(kOp, kType).run(&frame.call, frame.row[command->imm], shape, lanes, stage.tile);
  };
  frame.ForEachTile(command, body, offsets, mask, stage);
  frame.work_since_poll += int64_t{MatrixShape::Unpack(shape).size()} * frame.tiles;
  return command + 1;
}

template <Op kOp>
Handler ProductOf(Type type) {
  return type == Type::kFloat16 ? &Product<kOp, Type::kFloat16> : &Product<kOp, Type::kFloat32>;
}

}  // namespace

Handler ProductHandler(Op op, Type type) {
  switch (op) {
    case Op::kVectorIn: return &VectorIn;
    case Op::kVectorOut: return &VectorOut;
    case Op::kMatVec: return ProductOf<Op::kMatVec>(type);
    default: return ProductOf<Op::kOuterAdd>(type);
  }
}

}  // namespace tracejit::cpu::interpreter

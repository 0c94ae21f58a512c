#include "backends/cpu/compiler/run_emitter.h"

namespace tracejit::cpu {

using codegen::Packet;
using llvm::Value;

RunEmitter::RunEmitter(const Kernel& body, std::span<const AccessRun> runs,
                       const CodeLayout& layout, codegen::Builder& builder, LaneMemory& memory)
    : body_(body), layout_(layout), b_(builder), memory_(memory) {
  for (const AccessRun& run : runs) {
    for (const ValueId member : run.members) run_of_[member] = &run;
  }
}

Packet RunEmitter::Emit(ValueId id, const codegen::Operands& operands, MakeAccess make_access,
                        MakePlace make_place) {
  const Instruction& in = body_.code[id];
  const AccessRun& run = *run_of_.at(id);
  const ValueId place = run.members[run.place];
  const bool is_gather = in.op == Op::kGather;
  const Packet& indices = operands[is_gather ? 0 : 1];
  for (uint32_t part = 0; id <= place && part < layout_.parts; ++part) {
    Member& member = members_[id];
    member.mask.push_back(memory_.Lasting(operands[is_gather ? 1 : 2][part]));
    if (!is_gather) {
      member.value.push_back(b_.ToStored(in.type, operands[0][part]));
    } else if (id < place) {
      llvm::Type* type = b_.TypeOf(in.type, layout_.lanes);
      member.value.push_back(b_.CreateFreeze(llvm::PoisonValue::get(type)));
    }
  }
  for (uint32_t part = 0; id == place && part < layout_.parts; ++part) {
    Value* first = indices[part];
    if (run.place != 0)
      first = b_.CreateSub(first, b_.Literal(Type::kUInt32, run.place, layout_.lanes));
    const IndexedAccess access =
        make_access(first, members_[run.has_one_mask ? id : run.members[0]].mask[part]);
    if (run.rows && run.is_inline) {
      EmitAlongRows(run, access, make_place(part), part);
    } else {
      EmitPart(run, access, part);
    }
  }
  return is_gather ? members_[id].value : Packet();
}

void RunEmitter::EmitAlongRows(const AccessRun& run, const IndexedAccess& access,
                               const VectorPlace& place, uint32_t part) {
  Packet& values = members_[run.members[0]].value;
  if (body_.code[run.members[0]].op == Op::kScatter)
    return memory_.StoreAlongRows(access, *run.rows, place, values[part]);
  values.push_back(memory_.GatherAlongRows(access, *run.rows, place));
}

IndexPattern RunEmitter::PatternOf(const AccessRun& run, const IndexedAccess& access,
                                   uint32_t part) {
  // The first member's mask may be another than its family's.
  if (!run.has_one_mask) return {};
  auto& [pattern, offset] = patterns_[{run.family, part}];
  if (pattern.kind == nullptr) {
    pattern = memory_.Examine(access);
    offset = run.offset;
  }
  return {pattern.kind, b_.CreateAdd(pattern.first, b_.getInt32(run.offset - offset))};
}

void RunEmitter::EmitPart(const AccessRun& run, IndexedAccess access, uint32_t part) {
  const Instruction& in = body_.code[run.members[0]];
  const size_t count = run.members.size();
  access.is_outlined = !run.is_inline;
  const auto op = static_cast<ReduceOp>(in.mode & ~kStructured);
  const bool has_short_ways =
      count == 1 ? in.op == Op::kScatter || !access.structured : op != ReduceOp::kNone;
  if (run.is_inline && has_short_ways) {
    access.pattern = PatternOf(run, access, part);
  }
  LaneMemory::Vectors masks;
  for (size_t k = 0; k < count && !run.has_one_mask; ++k) {
    masks.push_back(members_[run.members[k]].mask[part]);
  }

  LaneMemory::Vectors columns;
  if (in.op == Op::kScatter) {
    for (const ValueId member : run.members) columns.push_back(members_[member].value[part]);
    return count == 1 ? memory_.Scatter(access, op, columns[0])
                      : memory_.ScatterRun(access, op, columns, masks);
  }
  columns = count == 1 ? LaneMemory::Vectors{memory_.Gather(access)}
                       : memory_.GatherRun(access, count, masks);
  for (size_t k = 0; k < count; ++k) {
    Packet& result = members_[run.members[k]].value;
    if (run.members[k] >= run.members[run.place]) {
      result.push_back(b_.FromStored(in.type, columns[k]));
      continue;
    }
    auto* stand_in = llvm::cast<llvm::Instruction>(result[part]);
    stand_in->setOperand(0, columns[k]);
    stand_in->moveBefore(*b_.GetInsertBlock(), b_.GetInsertPoint());
  }
}

}  // namespace tracejit::cpu

#include "backends/cuda/codegen/gpu.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "backends/llvm/arithmetic.h"
#include "backends/llvm/builder.h"
#include "ir/base/error.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsNVPTX.h"

namespace tracejit::cuda {
namespace {

namespace intrinsic = llvm::Intrinsic;
using codegen::Builder;
using codegen::Odds;
using llvm::Value;
using enum Type;

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;

Reg Call(Gpu& gpu, Type result, intrinsic::ID id, llvm::ArrayRef<Value*> arguments = {}) {
  return {&gpu, gpu.builder().CreateIntrinsic(id, {}, arguments), result};
}

Reg Special(Gpu& gpu, intrinsic::ID id) { return Call(gpu, kUInt32, id).As(kUInt64); }

Value* Address(const Memory& memory, Reg index) {
  return memory.gpu->builder().ElementAddress(memory.type, memory.base, index.value);
}

llvm::Align Alignment(Type type, size_t count) {
  return llvm::Align(std::min(SizeOf(type) * count, kWidestAccess));
}

Value* Load(const Memory& memory, Reg index, uint32_t count) {
  Builder& b = memory.gpu->builder();
  llvm::LoadInst* load = b.CreateAlignedLoad(b.TypeOf(Builder::Stored(memory.type), count),
                                             Address(memory, index), Alignment(memory.type, count),
                                             memory.sharing == Memory::Sharing::kVolatile);
  if (memory.sharing == Memory::Sharing::kConstant) {
    load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(b.getContext(), {}));
  }
  return load;
}

void Write(const Memory& memory, Reg index, Value* stored) {
  memory.gpu->builder().CreateAlignedStore(stored, Address(memory, index),
                                           Alignment(memory.type, Builder::LanesOf(stored)),
                                           memory.sharing == Memory::Sharing::kVolatile);
}

llvm::AtomicRMWInst::BinOp AtomicOperation(ReduceOp op, Type type) {
  using Rmw = llvm::AtomicRMWInst;
  switch (op) {
    case ReduceOp::kNone: return Rmw::Xchg;
    case ReduceOp::kAdd: return Rmw::Add;
    case ReduceOp::kMin: return IsSignedInt(type) ? Rmw::Min : Rmw::UMin;
    case ReduceOp::kMax: return IsSignedInt(type) ? Rmw::Max : Rmw::UMax;
    case ReduceOp::kAnd: return Rmw::And;
    case ReduceOp::kOr: return Rmw::Or;
    default: FailInternal("the GPU has no atomic ", Name(CombiningOp(op)));
  }
}

llvm::SyncScope::ID DeviceScope(Builder& b) {
  return b.getContext().getOrInsertSyncScopeID("device");
}

const char* RegisterClass(Type type) {
  if (type == kFloat32) return "f";
  if (type == kFloat64) return "d";
  return SizeOf(type) == 2 ? "h" : SizeOf(type) == 4 ? "r" : "l";
}

// In `text`, the result is $0 if there is one, and the operands follow.
Value* Assembly(Builder& b, const std::string& text, std::optional<Type> result,
                absl::Span<const Reg> operands, bool writes_memory) {
  std::vector<std::string> constraints;
  if (result) constraints.push_back(absl::StrCat("=", RegisterClass(*result)));
  llvm::SmallVector<Value*> values;
  llvm::SmallVector<llvm::Type*> types;
  for (const Reg& operand : operands) {
    constraints.emplace_back(RegisterClass(operand.type));
    values.push_back(operand.value);
    types.push_back(operand.value->getType());
  }
  if (writes_memory) constraints.emplace_back("~{memory}");
  llvm::FunctionType* signature = llvm::FunctionType::get(
      result ? b.TypeOf(*result) : b.getVoidTy(), types, /*isVarArg=*/false);
  llvm::CallInst* call = b.CreateCall(
      llvm::InlineAsm::get(signature, text, absl::StrJoin(constraints, ","), writes_memory),
      values);
  call->setDoesNotThrow();
  if (!writes_memory) {
    call->setDoesNotAccessMemory();
    call->addFnAttr(llvm::Attribute::WillReturn);
  }
  return call;
}

}  // namespace

Reg Reg::As(Type to) const {
  // The hardware saturates, and gives 0 for NaN.
  if (type == kFloat32 && (to == kInt32 || to == kUInt32))
    return gpu->Compute(to == kInt32 ? "cvt.rzi.s32.f32" : "cvt.rzi.u32.f32", to, {*this});
  return {gpu, codegen::EmitPrimitive(gpu->builder(), Op::kCast, type, to, {value}), to};
}

Reg Reg::Bitcast(Type to) const {
  return {gpu, codegen::EmitPrimitive(gpu->builder(), Op::kBitcast, type, to, {value}), to};
}

Reg Reg::Like(uint64_t number) const { return gpu->Literal(type, number); }

Reg Apply(Op op, std::initializer_list<Reg> operands) {
  const Reg& last = *(operands.end() - 1);
  llvm::SmallVector<Value*, 3> values;
  for (const Reg& operand : operands) values.push_back(operand.value);
  Builder& b = last.gpu->builder();
  return {last.gpu, codegen::EmitPrimitive(b, op, last.type, last.type, values),
          IsComparison(op) ? kBool : last.type};
}

Reg Combine(ReduceOp op, Reg running, Reg value) {
  Builder& b = value.gpu->builder();
  return {value.gpu, codegen::EmitCombine(b, op, value.type, running.value, value.value),
          value.type};
}

Memory Memory::From(Reg index) const { return {gpu, Address(*this, index), type, sharing}; }

Reg Memory::operator[](Reg index) const {
  return {gpu, gpu->builder().FromStored(type, Load(*this, index, 1)), type};
}

void Memory::Store(Reg index, Reg value) const {
  Write(*this, index, gpu->builder().ToStored(type, value.value));
}

std::vector<Reg> Memory::LoadVector(Reg index, uint32_t count) const {
  if (count == 1) return {(*this)[index]};
  Builder& b = gpu->builder();
  Value* vector = Load(*this, index, count);
  std::vector<Reg> values(count);
  for (uint32_t i = 0; i < count; ++i) {
    values[i] = {gpu, b.FromStored(type, b.CreateExtractElement(vector, i)), type};
  }
  return values;
}

void Memory::StoreVector(Reg index, absl::Span<const Reg> values) const {
  if (values.size() == 1) return Store(index, values[0]);
  Builder& b = gpu->builder();
  Value* vector = llvm::PoisonValue::get(b.TypeOf(Builder::Stored(type), values.size()));
  for (size_t i = 0; i < values.size(); ++i) {
    vector = b.CreateInsertElement(vector, b.ToStored(type, values[i].value), i);
  }
  Write(*this, index, vector);
}

void ForEachVector(Type type, size_t count, uint32_t alignment,
                   absl::FunctionRef<void(uint32_t first, uint32_t count)> visit) {
  size_t size = std::min<size_t>({alignment, 4, kWidestAccess / SizeOf(type)});
  for (uint32_t first = 0; first < count; first += size) {
    while (first + size > count) size /= 2;
    visit(first, size);
  }
}

Cell::Cell(Reg first)
    : address_{first.gpu, first.gpu->builder().Local(first.value->getType()), first.type} {
  Set(first);
}

Reg Cell::operator*() const {
  Builder& b = address_.gpu->builder();
  return {address_.gpu, b.CreateLoad(b.TypeOf(address_.type), address_.value), address_.type};
}

void Cell::Set(Reg value) const { value.gpu->builder().CreateStore(value.value, address_.value); }

void Gpu::Entry(std::string_view name, size_t count, absl::FunctionRef<void()> body) {
  const std::vector<llvm::Type*> words(count, builder_.getInt64Ty());
  llvm::Function* entry = builder_.BeginFunction(name, builder_.getVoidTy(), words);
  entry->setLinkage(llvm::Function::ExternalLinkage);
  entry->setCallingConv(llvm::CallingConv::PTX_Kernel);
  entry->setConvergent();
  body();
  builder_.CreateRetVoid();
}

Reg Gpu::Parameter(size_t position) {
  return {this, builder_.function()->getArg(position), kUInt64};
}

Reg Gpu::Literal(Type type, Bits bits) { return {this, builder_.Literal(type, bits), type}; }

bool Gpu::IsLiteral(Reg value) { return llvm::isa<llvm::Constant>(value.value); }

Reg Gpu::Compute(std::string_view mnemonic, Type result, absl::Span<const Reg> operands) {
  std::string text = std::string(mnemonic) + " $0";
  for (size_t i = 1; i <= operands.size(); ++i) absl::StrAppend(&text, ", $", i);
  return {this, Assembly(builder_, text + ";", result, operands, /*writes_memory=*/false), result};
}

Memory Gpu::Global(Type type, Reg address, Memory::Sharing sharing) {
  return {this, builder_.CreateIntToPtr(address.value, builder_.getPtrTy(kGlobalSpace)), type,
          sharing};
}

Memory Gpu::Constants(absl::Span<const uint32_t> words) {
  return {this, builder_.ConstantTable({words.data(), words.size()}, kGlobalSpace), kUInt32,
          Memory::Sharing::kConstant};
}

Memory Gpu::Shared(Type type, uint32_t count) {
  llvm::Type* array = llvm::ArrayType::get(builder_.TypeOf(Builder::Stored(type)), count);
  auto* variable =
      new llvm::GlobalVariable(*builder_.function()->getParent(), array, /*isConstant=*/false,
                               llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(array),
                               "shared", nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
  variable->setAlignment(llvm::Align(kWidestAccess));
  return {this, variable, type};
}

Memory Gpu::Local(Type type, uint32_t count) {
  llvm::Type* element = builder_.TypeOf(Builder::Stored(type));
  return {this, builder_.Local(llvm::ArrayType::get(element, count)), type};
}

void Gpu::If(Reg condition, absl::FunctionRef<void()> then) {
  builder_.If(condition.value, Odds::kEven, then);
}

Reg Gpu::IfElse(Reg condition, absl::FunctionRef<Reg()> then, absl::FunctionRef<Reg()> otherwise) {
  Reg result;
  Value* merged = builder_.IfElse(
      condition.value, Odds::kEven, [&] { return (result = then()).value; },
      [&] { return (result = otherwise()).value; });
  return {this, merged, result.type};
}

Reg Gpu::If(Reg condition, absl::FunctionRef<Reg()> then, Reg otherwise) {
  return IfElse(condition, then, [&] { return otherwise; });
}

void Gpu::While(absl::FunctionRef<Reg()> condition, absl::FunctionRef<void()> body) {
  llvm::BasicBlock* head = builder_.NewBlock("while");
  builder_.CreateBr(head);
  builder_.SetInsertPoint(head);
  const Reg holds = condition();
  llvm::BasicBlock* inside = builder_.NewBlock("do");
  llvm::BasicBlock* end = builder_.NewBlock("end_while");
  builder_.Branch(holds.value, inside, end, Odds::kEven);
  builder_.SetInsertPoint(inside);
  body();
  builder_.CreateBr(head);
  end->moveAfter(builder_.GetInsertBlock());
  builder_.SetInsertPoint(end);
}

void Gpu::For(Reg begin, Reg end, Reg step, absl::FunctionRef<void(Reg)> body) {
  const Cell position(begin);
  While([&] { return *position < end; },
        [&] {
          body(*position);
          position.Set(*position + step);
        });
}

Reg Gpu::Thread() { return Special(*this, intrinsic::nvvm_read_ptx_sreg_tid_x); }
Reg Gpu::BlockSize() { return Special(*this, intrinsic::nvvm_read_ptx_sreg_ntid_x); }
Reg Gpu::Block() { return Special(*this, intrinsic::nvvm_read_ptx_sreg_ctaid_x); }
Reg Gpu::BlockRow() { return Special(*this, intrinsic::nvvm_read_ptx_sreg_ctaid_y); }
Reg Gpu::BlockCount() { return Special(*this, intrinsic::nvvm_read_ptx_sreg_nctaid_x); }

Reg Gpu::WarpLane() { return Call(*this, kUInt32, intrinsic::nvvm_read_ptx_sreg_laneid); }
Reg Gpu::LowerLanes() { return Call(*this, kUInt32, intrinsic::nvvm_read_ptx_sreg_lanemask_lt); }
Reg Gpu::ActiveLanes() { return Call(*this, kUInt32, intrinsic::nvvm_activemask); }

Reg Gpu::Ballot(Reg members, Reg condition) {
  return Call(*this, kUInt32, intrinsic::nvvm_vote_ballot_sync, {members.value, condition.value});
}

Reg Gpu::LanesWithSame(Reg members, Reg key) {
  return Call(*this, kUInt32, intrinsic::nvvm_match_any_sync_i32, {members.value, key.value});
}

Reg Gpu::Shuffle(Reg members, Reg value, Reg source_lane) {
  const auto move = [&](Reg word) {
    return Call(*this, kUInt32, intrinsic::nvvm_shfl_sync_idx_i32,
                {members.value, word.As(kUInt32).value, source_lane.value,
                 builder_.getInt32(kWarpSize - 1)});
  };
  if (value.type == kBool) return move(value).As(kBool);
  const Reg bits = value.Bitcast(UnsignedLike(value.type));
  Reg moved = move(bits).As(bits.type);
  if (bits.type == kUInt64) moved = moved | (move(bits >> 32).As(kUInt64) << 32);
  return moved.Bitcast(value.type);
}

void Gpu::SyncWarp(Reg members) {
  Call(*this, kBool, intrinsic::nvvm_bar_warp_sync, {members.value});
}

void Gpu::SyncBlock() {
  Call(*this, kBool, intrinsic::nvvm_barrier_cta_sync_aligned_all, {builder_.getInt32(0)});
}

Reg Gpu::Atomic(ReduceOp op, Reg address, Reg value) {
  if (IsFloat(value.type)) {
    if (op != ReduceOp::kAdd) FailInternal("the GPU can only add floats atomically");
    // LLVM may turn its own instruction into a loop, for the sake of denormals.
    const std::string text = absl::StrCat("atom.global.add", value.type == kFloat16 ? ".noftz" : "",
                                          ".f", 8 * SizeOf(value.type), " $0, [$1], $2;");
    return {this, Assembly(builder_, text, value.type, {address, value}, /*writes_memory=*/true),
            value.type};
  }
  return {this,
          builder_.CreateAtomicRMW(AtomicOperation(op, value.type),
                                   Global(value.type, address).base, value.value, {},
                                   llvm::AtomicOrdering::Monotonic, DeviceScope(builder_)),
          value.type};
}

void Gpu::AtomicAddVector(Reg address, absl::Span<const Reg> values) {
  std::vector<Reg> operands = {address};
  operands.insert(operands.end(), values.begin(), values.end());
  Assembly(builder_,
           values.size() == 2 ? "red.global.add.v2.f32 [$0], {$1, $2};"
                              : "red.global.add.v4.f32 [$0], {$1, $2, $3, $4};",
           std::nullopt, operands, /*writes_memory=*/true);
}

Reg Gpu::CompareExchange(Reg address, Reg expected, Reg value) {
  Value* pair = builder_.CreateAtomicCmpXchg(
      Global(value.type, address).base, expected.value, value.value, {},
      llvm::AtomicOrdering::Monotonic, llvm::AtomicOrdering::Monotonic, DeviceScope(builder_));
  return {this, builder_.CreateExtractValue(pair, 0), value.type};
}

}  // namespace tracejit::cuda

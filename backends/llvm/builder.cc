#include "backends/llvm/builder.h"

#include "llvm/IR/MDBuilder.h"

namespace tracejit::codegen {

llvm::Type* Builder::TypeOf(Type type, uint32_t lanes) {
  llvm::Type* element = type == Type::kBool      ? getInt1Ty()
                        : type == Type::kFloat32 ? getFloatTy()
                        : type == Type::kFloat64 ? getDoubleTy()
                                                 : getIntNTy(8 * SizeOf(type));
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

llvm::Constant* Builder::Literal(Type type, Bits bits, uint32_t lanes) {
  llvm::Type* result = TypeOf(type, lanes);
  const llvm::APInt pattern = llvm::APInt(64, bits).trunc(result->getScalarSizeInBits());
  if (result->isIntOrIntVectorTy()) return llvm::ConstantInt::get(result, pattern);
  return llvm::ConstantFP::get(result,
                               llvm::APFloat(result->getScalarType()->getFltSemantics(), pattern));
}

llvm::Constant* Builder::Iota(uint32_t lanes, uint32_t first) {
  if (lanes == 1) return getInt32(first);
  llvm::SmallVector<uint32_t, 16> elements;
  for (uint32_t i = 0; i < lanes; ++i) elements.push_back(first + i);
  return llvm::ConstantDataVector::get(getContext(), elements);
}

uint32_t Builder::LanesOf(const Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector != nullptr ? vector->getNumElements() : 1;
}

Value* Builder::Splat(Value* scalar, uint32_t lanes) {
  return LanesOf(scalar) == lanes ? scalar : CreateVectorSplat(lanes, scalar);
}

Value* Builder::ToStored(Type type, Value* value) {
  return type == Type::kBool ? CreateZExt(value, TypeOf(Type::kUInt8, LanesOf(value))) : value;
}

Value* Builder::FromStored(Type type, Value* value) {
  return type == Type::kBool ? CreateIsNotNull(value) : value;
}

Value* Builder::ElementAddress(Type type, Value* base, Value* index) {
  return CreateGEP(TypeOf(Stored(type)), base, CreateZExt(index, getInt64Ty()));
}

Value* Builder::All(Value* mask) {
  Value* bits = MaskBits(mask);
  return CreateICmpEQ(bits, llvm::Constant::getAllOnesValue(bits->getType()));
}

Value* Builder::ConstantTable(llvm::ArrayRef<uint32_t> words, unsigned address_space) {
  llvm::Constant* contents = llvm::ConstantDataArray::get(getContext(), words);
  return new llvm::GlobalVariable(module_, contents->getType(), /*isConstant=*/true,
                                  llvm::GlobalValue::InternalLinkage, contents, "table", nullptr,
                                  llvm::GlobalValue::NotThreadLocal, address_space);
}

llvm::Function* Builder::Declare(const llvm::Twine& name, llvm::Type* result,
                                 llvm::ArrayRef<llvm::Type*> parameters) {
  llvm::Function* created =
      llvm::Function::Create(llvm::FunctionType::get(result, parameters, /*isVarArg=*/false),
                             llvm::Function::InternalLinkage, name, module_);
  created->setDoesNotThrow();
  return created;
}

void Builder::Define(llvm::Function* function) {
  SetInsertPoint(llvm::BasicBlock::Create(getContext(), "entry", function));
}

llvm::Function* Builder::BeginFunction(const llvm::Twine& name, llvm::Type* result,
                                       llvm::ArrayRef<llvm::Type*> parameters) {
  llvm::Function* created = Declare(name, result, parameters);
  Define(created);
  return created;
}

llvm::BasicBlock* Builder::NewBlock(const llvm::Twine& name) {
  return llvm::BasicBlock::Create(getContext(), name, function());
}

llvm::AllocaInst* Builder::Local(llvm::Type* type) {
  const InsertPointGuard guard(*this);
  llvm::BasicBlock& entry = function()->getEntryBlock();
  SetInsertPoint(&entry, entry.begin());
  return CreateAlloca(type);
}

void Builder::Branch(Value* condition, llvm::BasicBlock* yes, llvm::BasicBlock* no, Odds odds) {
  llvm::MDBuilder metadata(getContext());
  CreateCondBr(condition, yes, no,
               odds == Odds::kLikely     ? metadata.createLikelyBranchWeights()
               : odds == Odds::kUnlikely ? metadata.createUnlikelyBranchWeights()
                                         : nullptr);
}

void Builder::If(Value* condition, Odds odds, llvm::function_ref<void()> then) {
  llvm::BasicBlock* yes = NewBlock("then");
  llvm::BasicBlock* end = NewBlock("end");
  Branch(condition, yes, end, odds);
  SetInsertPoint(yes);
  then();
  CreateBr(end);
  SetInsertPoint(end);
}

Value* Builder::IfElse(Value* condition, Odds odds, llvm::function_ref<Value*()> then,
                       llvm::function_ref<Value*()> otherwise) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition)) {
    return known->isOne() ? then() : otherwise();
  }
  llvm::BasicBlock* yes = NewBlock("then");
  llvm::BasicBlock* no = NewBlock("else");
  llvm::BasicBlock* end = NewBlock("end");
  Branch(condition, yes, no, odds);
  SetInsertPoint(yes);
  Value* yes_value = then();
  yes = CreateBr(end)->getParent();
  SetInsertPoint(no);
  Value* no_value = otherwise();
  no = CreateBr(end)->getParent();
  SetInsertPoint(end);
  if (yes_value == nullptr) return nullptr;
  llvm::PHINode* result = CreatePHI(yes_value->getType(), 2);
  result->addIncoming(yes_value, yes);
  result->addIncoming(no_value, no);
  return result;
}

void Builder::For(Value* begin, Value* end, uint64_t step, llvm::function_ref<void(Value*)> body) {
  llvm::BasicBlock* loop = NewBlock("for");
  llvm::BasicBlock* before = CreateBr(loop)->getParent();
  SetInsertPoint(loop);
  llvm::PHINode* position = CreatePHI(begin->getType(), 2);
  position->addIncoming(begin, before);
  body(position);
  Value* next = CreateNUWAdd(position, llvm::ConstantInt::get(begin->getType(), step));
  position->addIncoming(next, GetInsertBlock());
  llvm::BasicBlock* after = NewBlock("end_for");
  CreateCondBr(CreateICmpULT(next, end), loop, after);
  SetInsertPoint(after);
}

void Builder::ForEachBit(Value* bits, llvm::function_ref<void(Value*)> body) {
  bits = CreateZExt(bits, getInt32Ty());
  llvm::BasicBlock* before = GetInsertBlock();
  llvm::BasicBlock* loop = NewBlock("each_bit");
  llvm::BasicBlock* after = NewBlock("end_each_bit");
  CreateCondBr(CreateIsNotNull(bits), loop, after);
  SetInsertPoint(loop);
  llvm::PHINode* left = CreatePHI(getInt32Ty(), 2);
  left->addIncoming(bits, before);
  body(CreateBinaryIntrinsic(llvm::Intrinsic::cttz, left, getTrue()));
  Value* next = CreateAnd(left, CreateSub(left, getInt32(1)));
  left->addIncoming(next, GetInsertBlock());
  CreateCondBr(CreateIsNotNull(next), loop, after);
  SetInsertPoint(after);
}

Value* Builder::CallHelper(const std::string& name, llvm::Type* result,
                           llvm::ArrayRef<Value*> arguments, Body body) {
  llvm::Function* helper = module_.getFunction(name);
  if (helper == nullptr) {
    const InsertPointGuard guard(*this);
    llvm::SmallVector<llvm::Type*> types;
    for (Value* argument : arguments) types.push_back(argument->getType());
    helper = BeginFunction(name, result != nullptr ? result : getVoidTy(), types);
    llvm::SmallVector<Value*> parameters;
    for (llvm::Argument& parameter : helper->args()) parameters.push_back(&parameter);
    CreateRet(body(parameters));
  }
  Value* call = CreateCall(helper, arguments);
  return result != nullptr ? call : nullptr;
}

}  // namespace tracejit::codegen

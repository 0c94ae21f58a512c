// Code for indexed memory accesses by one vector of lanes, or by one scalar.

#ifndef BACKENDS_CPU_COMPILER_LANE_MEMORY_H_
#define BACKENDS_CPU_COMPILER_LANE_MEMORY_H_

#include <array>
#include <string>

#include "backends/cpu/compiler/layout.h"
#include "backends/llvm/builder.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::cpu {

// The lanes' places in an array. Element 0 is readable even if no lane is active.
struct Access {
  Type type = Type::kUInt8;  // As it is stored, so never Bool.
  llvm::Value* base = nullptr;
  llvm::Value* index = nullptr;  // Unsigned. That of a write may be a scalar when the mask is not.
  llvm::Value* mask = nullptr;
  bool structured = false;        // Indices are often consecutive or equal.
  llvm::Value* shared = nullptr;  // For writes, the i1 that says whether they must be atomic.
};

class LaneMemory {
 public:
  LaneMemory(const Layout& layout, codegen::Builder& builder) : layout_(layout), b_(builder) {}

  // These do what ir/kernel/kernel.h says of the ops with their names.
  llvm::Value* Gather(const Access& access);
  void Scatter(const Access& access, ReduceOp op, llvm::Value* value);
  llvm::Value* Atomic(const Access& access, AtomicOp op, llvm::Value* value, llvm::Value* expected);

  // These write and read a site's record, as Layout::reports describes it.
  void Report(llvm::Value* record, llvm::Value* index, llvm::Value* mask);
  void PublishReport(llvm::Value* record, llvm::Value* site);

  // Consecutive elements.
  llvm::Value* Load(Type type, uint32_t lanes, llvm::Value* address);
  llvm::StoreInst* Store(llvm::Value* value, llvm::Value* address);

 private:
  using Values = llvm::ArrayRef<llvm::Value*>;
  using AccessBody = llvm::function_ref<llvm::Value*(const Access&, Values)>;

  // Emits `body` in place, or in a compact layout as a call to a helper.
  llvm::Value* Outline(const std::string& name, llvm::Type* result, const Access& access,
                       Values values, AccessBody body);
  // Stores a vector in one of the function's temporaries, from where scalar code can read it.
  llvm::Value* Spill(int temporary, llvm::Value* vector);
  llvm::Value* Element(Type type, llvm::Value* array, llvm::Value* position);
  llvm::Value* AllActiveAt(const Access& access, llvm::Value* first, bool consecutive);

  llvm::Value* GatherStructured(const Access& access);
  llvm::Value* GatherAnywhere(const Access& access);
  void ScatterStructured(const Access& access, ReduceOp op, llvm::Value* value);
  void ScatterAnywhere(const Access& access, ReduceOp op, llvm::Value* value);
  void ScatterToOne(const Access& access, ReduceOp op, llvm::Value* value);
  bool CanRegroup(ReduceOp op, Type type) const;
  llvm::Value* AtomicEachLane(const Access& access, AtomicOp op, Values values);
  llvm::Value* AtomicAddToOne(const Access& access, llvm::Value* value);

  // Updates of one element. Those with a result give the old element.
  llvm::Value* Update(ReduceOp op, Type type, llvm::Value* address, llvm::Value* value,
                      bool atomic);
  llvm::Value* Update(AtomicOp op, Type type, llvm::Value* address, Values values, bool atomic);
  llvm::Value* UpdateByRetrying(ReduceOp op, Type type, llvm::Value* address, llvm::Value* value);
  // Emits `body` for both cases of Access::shared.
  llvm::Value* IfShared(const Access& access, llvm::function_ref<llvm::Value*(bool)> body);

  const Layout& layout_;
  codegen::Builder& b_;
  std::array<llvm::AllocaInst*, 4> temporaries_ = {};
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_LANE_MEMORY_H_

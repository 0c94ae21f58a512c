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
struct IndexedAccess {
  Type type = Type::kUInt8;  // As it is stored, so never Bool.
  llvm::Value* base = nullptr;
  llvm::Value* index = nullptr;  // Unsigned. That of a write may be a scalar when the mask is not.
  llvm::Value* mask = nullptr;
  bool structured = false;         // Indices are often consecutive or equal.
  llvm::Value* shared = nullptr;   // For writes, the i1 that is KernelCall::shared.
  llvm::Value* sampler = nullptr;  // For the scatters that a TermSampler watches.
  llvm::Value* sink = nullptr;     // For combining scatters: the ScatterSink, if `shared`.
};

class LaneMemory {
 public:
  LaneMemory(const CodeLayout& layout, codegen::Builder& builder) : layout_(layout), b_(builder) {}

  // These do what ir/kernel/kernel.h says of the ops with their names.
  llvm::Value* Gather(const IndexedAccess& access);
  void Scatter(const IndexedAccess& access, ReduceOp op, llvm::Value* value);
  llvm::Value* Atomic(const IndexedAccess& access, AtomicOp op, llvm::Value* value,
                      llvm::Value* expected);

  // These write and read a site's record, as CodeLayout::reports describes it.
  void Report(llvm::Value* record, llvm::Value* index, llvm::Value* mask);
  void PublishReport(llvm::Value* record, llvm::Value* site);
  // Reports to the launch's word for a site, without a record. Some lane must be active.
  void ReportWithSize(llvm::Value* site, llvm::Value* index, llvm::Value* mask, llvm::Value* size);

  // Consecutive elements.
  llvm::Value* Load(Type type, uint32_t lanes, llvm::Value* address);
  llvm::StoreInst* Store(llvm::Value* value, llvm::Value* address);

 private:
  using Values = llvm::ArrayRef<llvm::Value*>;
  using AccessBody = llvm::function_ref<llvm::Value*(const IndexedAccess&, Values)>;

  // Emits `body` in place, or in a compact layout as a call to a helper.
  llvm::Value* Outline(const std::string& name, llvm::Type* result, const IndexedAccess& access,
                       Values values, AccessBody body);
  // Stores a vector in one of the function's temporaries, from where scalar code can read it.
  llvm::Value* Spill(int temporary, llvm::Value* vector);
  llvm::Value* Element(Type type, llvm::Value* array, llvm::Value* position);
  llvm::Value* AllActiveAt(const IndexedAccess& access, llvm::Value* first, bool consecutive);

  llvm::Value* GatherStructured(const IndexedAccess& access);
  llvm::Value* GatherAnywhere(const IndexedAccess& access);
  void ScatterStructured(const IndexedAccess& access, ReduceOp op, llvm::Value* value);
  void ScatterAnywhere(const IndexedAccess& access, ReduceOp op, llvm::Value* value);
  void ScatterToOne(const IndexedAccess& access, ReduceOp op, llvm::Value* value);
  // Hands a vector of terms to the sink. `indices` and `values` are addresses, and `bits` is an
  // integer with a bit for each lane.
  void Send(const IndexedAccess& access, ReduceOp op, llvm::Value* indices, llvm::Value* values,
            llvm::Value* bits);
  // Counts a vector of terms that has been added. `spill` gives the addresses of its indices and
  // values, and runs only if they are sampled.
  void Sample(const IndexedAccess& access, llvm::Value* mask,
              llvm::function_ref<std::array<llvm::Value*, 2>()> spill);
  bool CanRegroup(ReduceOp op, Type type) const;
  llvm::Value* AtomicEachLane(const IndexedAccess& access, AtomicOp op, Values values);
  llvm::Value* AtomicAddToOne(const IndexedAccess& access, llvm::Value* value);

  // Updates of one element. Those with a result give the old element.
  llvm::Value* Update(ReduceOp op, Type type, llvm::Value* address, llvm::Value* value,
                      bool atomic);
  llvm::Value* Update(AtomicOp op, Type type, llvm::Value* address, Values values, bool atomic);
  llvm::Value* UpdateByRetrying(ReduceOp op, Type type, llvm::Value* address, llvm::Value* value);
  // Emits `body` for both cases of IndexedAccess::shared.
  llvm::Value* IfShared(const IndexedAccess& access, llvm::function_ref<llvm::Value*(bool)> body);

  const CodeLayout& layout_;
  codegen::Builder& b_;
  std::array<llvm::AllocaInst*, 4> temporaries_ = {};
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_LANE_MEMORY_H_

// Code for indexed memory accesses by one vector of lanes, or by one scalar.

#ifndef BACKENDS_CPU_COMPILER_LANE_MEMORY_H_
#define BACKENDS_CPU_COMPILER_LANE_MEMORY_H_

#include <array>
#include <cstdint>
#include <functional>
#include <string>

#include "backends/cpu/compiler/layout.h"
#include "backends/llvm/builder.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::cpu {

// What a test at run time finds in the indices of a vector's active lanes.
struct IndexPattern {
  enum Kind : uint32_t {
    kAnywhere,     // Or the test was skipped.
    kOne,          // There are active lanes, and all have one index.
    kConsecutive,  // All lanes are active.
  };

  llvm::Value* kind = nullptr;   // An i32.
  llvm::Value* first = nullptr;  // Unless kAnywhere: the index of the lowest.
};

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
  bool is_outlined = false;        // Its code is kept small, by calling a helper if need be.
  bool is_plain = false;           // MayCall() was false.
  IndexPattern pattern;            // If it is known already.
};

// The i32 number of a vector's first lane, and that of the first lane which is not valid.
struct VectorPlace {
  llvm::Value* first_lane = nullptr;
  llvm::Value* end = nullptr;
  bool is_interior = false;  // No index jumps within it, and the mask of a box is a constant.
};

class LaneMemory {
 public:
  using Values = llvm::ArrayRef<llvm::Value*>;
  using Vectors = llvm::SmallVector<llvm::Value*, 4>;

  LaneMemory(const CodeLayout& layout, codegen::Builder& builder) : layout_(layout), b_(builder) {}

  // These do what ir/kernel/kernel.h says of the ops with their names.
  llvm::Value* Gather(const IndexedAccess& access);
  void Scatter(const IndexedAccess& access, ReduceOp op, llvm::Value* value);
  llvm::Value* Atomic(const IndexedAccess& access, AtomicOp op, llvm::Value* value,
                      llvm::Value* expected);

  // The same for an AccessRun of two or more, with the index and the mask of its first member.
  // `masks` has those of all members, or is empty if they are the same.
  Vectors GatherRun(const IndexedAccess& access, size_t count, Values masks);
  void ScatterRun(const IndexedAccess& access, ReduceOp op, Values columns, Values masks);

  // The same for accesses along rows. The second overwrites, and needs a box.
  llvm::Value* GatherAlongRows(const IndexedAccess& access, const RowAccess& rows,
                               const VectorPlace& place);
  void StoreAlongRows(const IndexedAccess& access, const RowAccess& rows, const VectorPlace& place,
                      llvm::Value* value);

  IndexPattern Examine(const IndexedAccess& access);
  // The same mask, in a form that is cheap to use in later blocks.
  llvm::Value* Lasting(llvm::Value* mask);

  // These write and read a site's record, as CodeLayout::reports describes it.
  void Report(llvm::Value* record, llvm::Value* index, llvm::Value* mask);
  void PublishReport(llvm::Value* record, llvm::Value* site);
  // Reports to the launch's word for a site, without a record. Some lane must be active.
  void ReportWithSize(llvm::Value* site, llvm::Value* index, llvm::Value* mask, llvm::Value* size);

  // Consecutive elements.
  llvm::Value* Load(Type type, uint32_t lanes, llvm::Value* address);
  llvm::StoreInst* Store(llvm::Value* value, llvm::Value* address);

 private:
  using AccessBody = llvm::function_ref<llvm::Value*(const IndexedAccess&, Values)>;

  // Emits `body` in place, or as a call to a helper.
  llvm::Value* Outline(const std::string& name, llvm::Type* result, const IndexedAccess& access,
                       Values values, AccessBody body);
  // One of the function's, with 16 bytes for each lane.
  llvm::Value* Temporary(int number);
  // Stores a vector in a temporary, from where scalar code can read it.
  llvm::Value* Spill(int temporary, llvm::Value* vector);
  llvm::Value* SpillActiveIndices(const IndexedAccess& access);  // The others are 0.
  llvm::Value* NeutralWhereInactive(const IndexedAccess& access, ReduceOp op, llvm::Value* value);
  llvm::Value* Element(Type type, llvm::Value* array, llvm::Value* position);
  llvm::Value* AllActiveAt(const IndexedAccess& access, llvm::Value* first, bool consecutive);

  // Emits the arm that the access's pattern asks for. The first two get its first index, and
  // without one of them `anywhere` serves.
  using Arm = std::function<llvm::Value*(llvm::Value*)>;
  llvm::Value* ByPattern(const IndexedAccess& access, const Arm& one, const Arm& consecutive,
                         llvm::function_ref<llvm::Value*()> anywhere);

  llvm::Value* GatherStructured(const IndexedAccess& access);
  llvm::Value* GatherUnstructured(const IndexedAccess& access);
  llvm::Value* GatherFromShortTable(const IndexedAccess& access,
                                    llvm::function_ref<llvm::Value*()> otherwise);
  llvm::Value* GatherAnywhere(const IndexedAccess& access, bool by_instruction);
  void ScatterByPattern(IndexedAccess access, ReduceOp op, llvm::Value* value);
  void ScatterAnywhere(const IndexedAccess& access, ReduceOp op, llvm::Value* value);
  // Some lane must be active.
  void ScatterToOne(const IndexedAccess& access, ReduceOp op, llvm::Value* value);
  // Hands a vector of terms to the sink. `indices` and `values` are addresses, and `bits` is an
  // integer with a bit for each lane.
  void Send(const IndexedAccess& access, ReduceOp op, llvm::Value* indices, llvm::Value* values,
            llvm::Value* bits);
  // Whether the next `count` vectors of terms may go to the sink or be sampled. A helper then takes
  // them, which keeps all other calls out of the inline code.
  llvm::Value* MayCall(const IndexedAccess& access, size_t count);
  // Charges the sampler, if there is one, for `count` vectors, and gives what it has left.
  llvm::Value* CountDown(const IndexedAccess& access, uint32_t lanes, size_t count);
  // Counts a vector of terms that has been added. `spill` gives the addresses of its indices and
  // values, and runs only if they are sampled.
  void Sample(const IndexedAccess& access, llvm::Value* mask,
              llvm::function_ref<std::array<llvm::Value*, 2>()> spill);
  bool CanPrecombine(ReduceOp op, Type type) const;
  llvm::Value* AtomicEachLane(const IndexedAccess& access, AtomicOp op, Values values);
  llvm::Value* AtomicAddToOne(const IndexedAccess& access, llvm::Value* value);

  // lane_memory_runs.cc
  llvm::Value* AnyDiffer(Values masks);
  // Member `k` of a run by itself, in little code.
  IndexedAccess MemberOf(IndexedAccess access, size_t k, Values masks);
  Vectors GatherRows(const IndexedAccess& access, size_t count);
  void ScatterTriples(const IndexedAccess& access, ReduceOp op, Values columns);
  void ScatterRows(const IndexedAccess& access, ReduceOp op, Values columns);
  void ScatterToOneRow(const IndexedAccess& access, ReduceOp op, llvm::Value* first,
                       Values columns);

  // lane_memory_rows.cc
  llvm::Value* IsInside(const RowAccess& rows, const VectorPlace& place);
  llvm::Value* IsOutside(const RowAccess::Span& span, const VectorPlace& place);
  llvm::Value* LoadRows(const IndexedAccess& access, const RowAccess& rows);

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

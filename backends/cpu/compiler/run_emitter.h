// Collects the members of each AccessRun as they come, and emits the run at its place.

#ifndef BACKENDS_CPU_COMPILER_RUN_EMITTER_H_
#define BACKENDS_CPU_COMPILER_RUN_EMITTER_H_

#include <cstdint>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "backends/cpu/compiler/access_runs.h"
#include "backends/cpu/compiler/lane_memory.h"
#include "backends/llvm/emitter.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

class RunEmitter {
 public:
  // Gives the access of the current instruction for one part's index and mask.
  using MakeAccess = llvm::function_ref<IndexedAccess(llvm::Value*, llvm::Value*)>;
  using MakePlace = llvm::function_ref<VectorPlace(uint32_t part)>;

  RunEmitter(const Kernel& body, std::span<const AccessRun> runs, const CodeLayout& layout,
             codegen::Builder& builder, LaneMemory& memory);

  bool Contains(ValueId id) const { return run_of_.contains(id); }
  // Before the code of a packet.
  void Reset() {
    members_.clear();
    patterns_.clear();
  }
  // Does what Target::Emit does, for a member.
  codegen::Packet Emit(ValueId id, const codegen::Operands& operands, MakeAccess make_access,
                       MakePlace make_place);

 private:
  struct Member {
    codegen::Packet mask;  // If it came before the run's place.
    // A scatter's value or a gather's result. Until the place, that is a stand-in.
    codegen::Packet value;
  };

  void EmitPart(const AccessRun& run, IndexedAccess access, uint32_t part);
  void EmitAlongRows(const AccessRun& run, const IndexedAccess& access, const VectorPlace& place,
                     uint32_t part);
  IndexPattern PatternOf(const AccessRun& run, const IndexedAccess& access, uint32_t part);

  const Kernel& body_;
  const CodeLayout& layout_;
  codegen::Builder& b_;
  LaneMemory& memory_;
  absl::flat_hash_map<ValueId, const AccessRun*> run_of_;
  absl::flat_hash_map<ValueId, Member> members_;
  // By family and part, with the offset of the run that was examined.
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, std::pair<IndexPattern, uint32_t>> patterns_;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_RUN_EMITTER_H_

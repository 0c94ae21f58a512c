// Puts kMark instructions into a kernel or a function, for a profile.
//
// Lowering says which section each instruction belongs to, by marks that hold in the order of the
// code. Once dead code is gone, PlaceMarks turns them into as few as hold at run time.

#ifndef IR_SCHEDULE_MARKER_H_
#define IR_SCHEDULE_MARKER_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "ir/function/program.h"
#include "ir/kernel/kernel.h"
#include "ir/schedule/kernel_builder.h"
#include "ir/schedule/section.h"

namespace tracejit::schedule {

// Without a table of sections it emits nothing.
class Marker {
 public:
  Marker() = default;
  // Starts on the kernel if `sections` is empty, and otherwise on one of its functions.
  Marker(const Program& program, KernelBuilder& builder, std::vector<Section>* sections);

  // What follows is for this step.
  void BeginStep(StepId id) {
    if (sections_ != nullptr) BeginLine(id);
  }
  // What follows is the innermost block's own work.
  void BeginOverhead() {
    if (sections_ != nullptr) Mark(block_);
  }
  // The same, and counts the lanes that the block runs for.
  void Count(ValueId running);
  // What `body` emits is a block, with the origin of the step.
  void InBlock(Section::Kind kind, StepId id, absl::FunctionRef<void()> body);
  // Of the innermost block, a call or a function.
  void SetFunction(uint32_t function);

  // For the finished code.
  void Finish(Kernel& body) const;

 private:
  uint32_t OriginOf(StepId id) const;
  uint32_t Add(Section section);
  void BeginLine(StepId id);
  void Mark(uint32_t section);

  const Program* program_ = nullptr;
  KernelBuilder* builder_ = nullptr;
  std::vector<Section>* sections_ = nullptr;
  uint32_t block_ = kNoSection;
  uint32_t current_ = kNoSection;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> lines_;  // By block and origin.
};

// Gives a mark to each straight stretch of code that does any work, since a jump or a call may lead
// there. Sections that alternate every few instructions share marks, each in proportion to its
// work. Marks with a mask stay where they are.
void PlaceMarks(Kernel& body);

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_MARKER_H_

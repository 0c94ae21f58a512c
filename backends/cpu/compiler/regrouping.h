// Chooses the blocks for which lanes are worth moving between packets.
//
// The problem: a packet runs a loop until its slowest lane is done, and a branch if any lane takes
// it, so in a renderer most lanes idle most of the time.
//
// The method: a group of packets goes through the code in step (pieces.h). A lane's results do not
// depend on its neighbours, so where a block tests kAny of a mask, the active lanes of the group
// can be moved into fewer packets (backends/cpu/regroup.h). Whether that pays is decided there,
// each time, from the masks. Refilling a single packet from a queue would instead put its lanes at
// different iterations, and every uniform value of the loop would have to vary.

#ifndef BACKENDS_CPU_COMPILER_REGROUPING_H_
#define BACKENDS_CPU_COMPILER_REGROUPING_H_

#include <cstdint>
#include <span>
#include <vector>

#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

struct Regrouping {
  ValueId begin = 0;  // The kIf or the kRepeat.
  ValueId test = 0;   // The kIf or the kBreakUnless.
  ValueId end = 0;
  uint32_t gain = 0;  // As in RegroupTable.

  // The sources and variables that the block needs from before its test, without the prologue's,
  // and the variables that it sets for later. Then the same for scratch arrays.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<uint32_t> input_arrays;
  std::vector<uint32_t> output_arrays;
};

struct Regroupings {
  std::vector<Regrouping> blocks;  // In the order of their ends.
  double work = 0;                 // Roughly the instructions that a packet runs for the body.
};

// `callees` has the choices for the functions that `body` may call.
Regroupings ChooseRegroupings(const Kernel& body, std::span<const Regroupings> callees);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_REGROUPING_H_

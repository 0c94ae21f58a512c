// Emits the code between a body's pieces, which runs once for a group of packets.
//
// Each packet follows its own way through the blocks, just as if it ran alone. So this code keeps
// the set of packets that are in the current block, as a packet keeps a mask of lanes.

#ifndef BACKENDS_CPU_COMPILER_GROUP_EMITTER_H_
#define BACKENDS_CPU_COMPILER_GROUP_EMITTER_H_

#include "backends/cpu/compiler/host_target.h"
#include "backends/cpu/compiler/layout.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// Runs the instructions of `range` for the set `packets`. `pieces` has the body's, which take
// `place` as PieceEmitter describes. A function that is cut takes the KernelCall, its row and a
// set.
void EmitGroupCode(const HostModule& module, const Kernel& body, const BodyLayout& body_layout,
                   HostTarget& target, llvm::ArrayRef<llvm::Function*> pieces, const Piece& range,
                   llvm::Value* place, llvm::Value* packets);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_GROUP_EMITTER_H_

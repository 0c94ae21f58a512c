// Emits the loop over the packets of a kernel that has an interior (interior.h).

#ifndef BACKENDS_CPU_COMPILER_INTERIOR_EMITTER_H_
#define BACKENDS_CPU_COMPILER_INTERIOR_EMITTER_H_

#include "backends/cpu/compiler/host_target.h"
#include "backends/cpu/compiler/interior.h"
#include "backends/llvm/emitter.h"

namespace tracejit::cpu {

// For the i64 lanes [begin, end), which are not empty and start a packet.
void EmitWithInterior(const HostModule& module, const Interior& interior, HostTarget& target,
                      codegen::Emitter& emitter, llvm::Value* begin, llvm::Value* end);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_INTERIOR_EMITTER_H_

// The functions that make up a kernel's code on the CPU.

#ifndef BACKENDS_CPU_COMPILER_HOST_MODULE_H_
#define BACKENDS_CPU_COMPILER_HOST_MODULE_H_

#include <cstddef>
#include <cstdint>

#include "backends/cpu/compiler/layout.h"
#include "backends/cpu/kernel_call.h"
#include "ir/kernel/kernel.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace tracejit::cpu {

// With a non-zero `streaming`, kStore may bypass the cache, and its buffers are aligned to 64.
using KernelEntry = void(const KernelCall* call, uint32_t streaming);
inline constexpr char kEntryName[] = "kernel";

// One of several modules, which can be compiled at the same time. The first `optimized` of them
// share the code that is to be optimised, and the others the rest. A single one has it all.
struct Shard {
  size_t number = 0;
  size_t count = 1;
  size_t optimized = 1;
};

// Adds the shard's part of a KernelEntry called kEntryName and of the functions that it calls.
void EmitHostModule(const Kernel& kernel, const CodeLayout& layout, Shard shard,
                    llvm::Module& module);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_HOST_MODULE_H_

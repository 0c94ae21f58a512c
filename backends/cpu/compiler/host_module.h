// The functions that make up a kernel's code on the CPU.

#ifndef BACKENDS_CPU_COMPILER_HOST_MODULE_H_
#define BACKENDS_CPU_COMPILER_HOST_MODULE_H_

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

// Adds a KernelEntry called kEntryName to `module`, and the functions that it calls.
void EmitHostModule(const Kernel& kernel, const CodeLayout& layout, llvm::Module& module);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_HOST_MODULE_H_

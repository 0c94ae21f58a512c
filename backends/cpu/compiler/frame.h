// Places a kernel's slots, scratch arrays and other cells in the frame.

#ifndef BACKENDS_CPU_COMPILER_FRAME_H_
#define BACKENDS_CPU_COMPILER_FRAME_H_

#include <cstdint>
#include <vector>

#include "backends/cpu/compiler/layout.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// Sets all offsets of `layout`, which has its shape and its pieces. It may be called again.
void LayOutFrame(const Kernel& kernel, CodeLayout& layout);

// The words of the block's RegroupTable, and of what follows it.
std::vector<uint32_t> MakeRegroupTable(const Kernel& body, const BodyLayout& body_layout,
                                       const CodeLayout& layout, const Regrouping& regrouping);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_FRAME_H_

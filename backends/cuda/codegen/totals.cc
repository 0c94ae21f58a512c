#include "backends/cuda/codegen/totals.h"

#include <cstddef>
#include <cstdint>

#include "backends/cuda/codegen/collectives.h"

namespace tracejit::cuda {

Memory Total(Gpu& gpu, Type type, Reg totals, Reg columns, Reg reduction, Reg column) {
  return gpu.Global(type, totals + (reduction * (columns + 1) + column) * sizeof(uint64_t));
}

void ForEachRun(const Kernel& kernel, const LaunchLayout& layout,
                absl::FunctionRef<void(BufferUse use, size_t begin, size_t end)> visit) {
  const auto use_of = [&](size_t i) { return kernel.buffers[layout.reductions[i]]; };
  for (size_t begin = 0, end = 0; begin < layout.reductions.size(); begin = end) {
    while (end < layout.reductions.size() && use_of(end) == use_of(begin)) ++end;
    visit(use_of(begin), begin, end);
  }
}

void EmitFinish(Gpu& gpu, const Kernel& kernel, const LaunchLayout& layout) {
  const Reg totals = gpu.Parameter(0);
  const Reg columns = gpu.Parameter(1);
  const Reg reduction = gpu.Block();
  const Reg zero = gpu.UInt(0);
  const BlockReducer reducer(gpu);
  ForEachRun(kernel, layout, [&](BufferUse use, size_t begin, size_t end) {
    gpu.If(reduction - begin < end - begin, [&] {
      const Cell sum(IdentityOf(gpu, use.op, use.type));
      gpu.For(gpu.Thread(), columns, gpu.BlockSize(), [&](Reg column) {
        sum.Set(
            Combine(use.op, *sum, Total(gpu, use.type, totals, columns, reduction, column)[zero]));
      });
      const Reg total = reducer.Reduce(use.op, *sum);
      gpu.If(gpu.Thread() == 0, [&] {
        const Reg output = Total(gpu, Type::kUInt64, totals, columns, reduction, columns)[zero];
        gpu.Global(use.type, output).Store(zero, total);
      });
    });
  });
}

}  // namespace tracejit::cuda

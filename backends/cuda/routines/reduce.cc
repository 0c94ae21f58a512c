#include "backends/cuda/routines/reduce.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "backends/cuda/codegen/collectives.h"

namespace tracejit::cuda {
namespace {

constexpr uint64_t kTermsInThread = 32;

// A line is shared by `strands` threads, which take its elements in turn so that loads coalesce.
// It leaves a total for each strand, or with `by_warps` for each warp of them.
void EmitPass(Gpu& gpu, ReduceOp op, Type from, Type to, bool by_warps) {
  const auto [input, output, outer, length, inner, strands] = gpu.Parameters<6>();
  const Reg thread = gpu.GlobalThread();
  gpu.If(thread < outer * strands * inner, [&] {
    const Reg row = strands * inner;
    const Reg slab = length * inner;
    const Reg start = thread / row * slab;
    const Type wide = Accumulator(from);
    const Cell total(IdentityOf(gpu, op, wide));
    gpu.For(start + thread % row, start + slab, row,
            [&](Reg i) { total.Set(Combine(op, *total, gpu.Input(from, input)[i].As(wide))); });
    const Memory totals = gpu.Global(to, output);
    if (!by_warps) return totals.Store(thread, (*total).As(to));
    const Reg of_warp = WarpReduce(op, *total);
    gpu.If(gpu.WarpLane() == 0, [&] { totals.Store(thread / kWarpSize, of_warp.As(to)); });
  });
}

}  // namespace

void Reduce(DeviceState& state, ReduceOp op, Lines input, uint64_t output, Type output_type) {
  const bool by_warps = input.inner == 1 && input.length > kTermsInThread;
  const uint64_t group = by_warps ? kWarpSize : 1;
  Lines totals = input;
  totals.length = std::max<uint64_t>(CeilDiv(input.length, kTermsInThread * group), 1);
  totals.type = output_type;
  totals.address = output;
  Ref<Buffer> temporary;
  if (totals.length > 1) {
    totals.type = Accumulator(input.type);
    temporary = state.memory().Allocate(totals.type, input.outer * totals.length * input.inner);
    totals.address = AddressOf(*temporary);
  }
  const uint64_t strands = totals.length * group;
  state.Launch(absl::StrCat("reduce ", Name(CombiningOp(op)), " ", Name(input.type), " ",
                            Name(totals.type), " ", group),
               AtLeastThreads(input.outer * strands * input.inner),
               {input.address, totals.address, input.outer, input.length, input.inner, strands},
               [&](Gpu& gpu) { EmitPass(gpu, op, input.type, totals.type, by_warps); });
  if (temporary) Reduce(state, op, totals, output, output_type);
}

}  // namespace tracejit::cuda

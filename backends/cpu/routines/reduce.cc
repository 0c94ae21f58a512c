#include "backends/cpu/routines/reduce.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "backends/cpu/routines/reduce_loops.h"
#include "backends/cpu/routines/work.h"
#include "backends/cpu/simd/instruction_set.h"
#include "ir/base/routine.h"
#include "ir/base/type.h"

namespace tracejit::cpu::routines {
namespace {

// The most elements that go into one accumulator.
constexpr size_t kChain = 128;
// With so few, the workers can share an array as they did in the kernel that wrote it.
constexpr size_t kSlabElements = 8192;

}  // namespace

// Each pass reduces segments of the lines, and the next one reduces their results.
void Reduce(const Work& work) {
  const Routine& routine = work.routine;
  const size_t size = SizeOf(routine.type);
  const auto loop = TableFor<ReduceLoops>(work.instructions)
                        .reduce[static_cast<size_t>(routine.op)][static_cast<size_t>(routine.type)];
  const Slabs slabs(routine, std::clamp<size_t>(kSlabElements / routine.inner, kChain,
                                                kChain * ReduceLoops::SetsFor(routine.inner)));
  std::optional<Temporary<std::byte>> partials;
  if (slabs.segments() > 1) partials.emplace(routine.output_width() * slabs.segments() * size);
  const auto* input = static_cast<const std::byte*>(work.inputs[0]);
  std::byte* output = partials ? partials->data() : static_cast<std::byte*>(work.output);
  // Far more than the sum takes: a thread that reads what other workers wrote also slows down their
  // next writes to that memory.
  slabs.Run(*work.pool, /*cycles_per_element=*/2, [&](const Slab& slab, size_t count) {
    loop({.input = input + slabs.Start(slab) * size,
          .output = output + slabs.Summary(slab) * size,
          .count = count,
          .rows = slab.rows,
          .columns = slab.columns,
          .stride = routine.inner});
  });
  if (!partials) return;
  Work rest = work;
  rest.routine.length = static_cast<uint32_t>(slabs.segments());
  rest.inputs[0] = output;
  Reduce(rest);
}

}  // namespace tracejit::cpu::routines

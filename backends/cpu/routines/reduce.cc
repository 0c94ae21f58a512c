#include "backends/cpu/routines/reduce.h"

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

}  // namespace

// Each pass reduces segments of the lines, and the next one reduces their results.
void Reduce(const Work& work) {
  const Routine& routine = work.routine;
  const size_t size = SizeOf(routine.type);
  const auto loop = TableFor<ReduceLoops>(work.instructions)
                        .reduce[static_cast<size_t>(routine.op)][static_cast<size_t>(routine.type)];
  const Slabs slabs(routine, kChain * ReduceLoops::SetsFor(routine.inner));
  std::optional<Temporary<std::byte>> partials;
  if (slabs.segments() > 1) partials.emplace(routine.output_width() * slabs.segments() * size);
  const auto* input = static_cast<const std::byte*>(work.inputs[0]);
  std::byte* output = partials ? partials->data() : static_cast<std::byte*>(work.output);
  slabs.Run(*work.pool, /*elements_per_cycle=*/16 / size, [&](const Slab& slab, size_t count) {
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

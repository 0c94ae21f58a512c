#include "backends/cuda/routines/routines.h"

#include <cstdint>

#include "backends/cuda/routines/argsort.h"
#include "backends/cuda/routines/matmul.h"
#include "backends/cuda/routines/reduce.h"
#include "backends/cuda/routines/scan.h"
#include "ir/base/error.h"

namespace tracejit::cuda {

void RunRoutine(DeviceState& state, const Routine& routine, absl::Span<const Buffer* const> inputs,
                Buffer& output) {
  if (routine.output_width() == 0) return;
  const LaunchScope scope(state.device());
  const Lines input = {AddressOf(*inputs[0]), routine.type, routine.outer, routine.length,
                       routine.inner};
  const uint64_t target = AddressOf(output);
  switch (routine.kind) {
    case Routine::Kind::kReduce: Reduce(state, routine.op, input, target, routine.type); break;
    case Routine::Kind::kScan:
      Scan(state, {routine.op, routine.exclusive, routine.reverse}, input, target);
      break;
    case Routine::Kind::kArgsort: Argsort(state, input, routine.reverse, target); break;
    case Routine::Kind::kCompress: Compress(state, input.address, routine.length, target); break;
    case Routine::Kind::kMatmul:
      Matmul(state, routine, input.address, AddressOf(*inputs[1]), target);
      break;
    default: FailInternal("linear algebra runs on the host");
  }
  state.memory().KeepBorrowed(inputs);
}

}  // namespace tracejit::cuda

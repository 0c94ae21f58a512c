#include "backends/cuda/codegen/collectives.h"

#include <cstddef>
#include <cstdint>

#include "ir/base/scalar.h"

namespace tracejit::cuda {
namespace {

constexpr uint32_t kWarpsInBlock = kBlockSize / kWarpSize;

Reg ReduceFirstLanes(ReduceOp op, Reg value, uint32_t count) {
  Gpu& gpu = *value.gpu;
  const Reg lane = gpu.WarpLane();
  for (uint32_t step = count / 2; step > 0; step /= 2) {
    value = Combine(op, value, gpu.Shuffle(gpu.WholeWarp(), value, lane ^ step));
  }
  return value;
}

}  // namespace

Reg IdentityOf(Gpu& gpu, ReduceOp op, Type type) { return gpu.Literal(type, Identity(op, type)); }

Reg WarpReduce(ReduceOp op, Reg value) { return ReduceFirstLanes(op, value, kWarpSize); }

Reg WarpScan(ReduceOp op, Reg value) {
  Gpu& gpu = *value.gpu;
  const Reg lane = gpu.WarpLane();
  for (uint32_t step = 1; step < kWarpSize; step *= 2) {
    const Reg lower = gpu.Shuffle(gpu.WholeWarp(), value, (lane - step) % kWarpSize);
    value = Select(lane < step, value, Combine(op, lower, value));
  }
  return value;
}

// In each round a lane takes in its next remaining peer, and every second one then drops out.
std::vector<Reg> PeerReduce(ReduceOp op, std::vector<Reg> values, Reg members, Reg peers) {
  Gpu& gpu = *members.gpu;
  const Reg lower = gpu.LowerLanes();
  const std::vector<Cell> totals(values.begin(), values.end());
  const Cell rank(Apply(Op::kPopcnt, {peers & lower}));
  const Cell higher(peers & (~lower << 1));
  gpu.While([&] { return gpu.Ballot(members, *higher != 0) != 0; },
            [&] {
              const Reg has_next = *higher != 0;
              const Reg next = Select(has_next, Apply(Op::kTzcnt, {*higher}), gpu.WarpLane());
              for (const Cell& total : totals) {
                const Reg sum = Combine(op, *total, gpu.Shuffle(members, *total, next));
                total.Set(Select(has_next, sum, *total));
              }
              higher.Set(*higher & gpu.Ballot(members, (*rank & 1) == 0));
              rank.Set(*rank >> 1);
            });
  for (size_t i = 0; i < values.size(); ++i) values[i] = *totals[i];
  return values;
}

BlockReducer::BlockReducer(Gpu& gpu) : totals_(gpu.Shared(Type::kUInt64, kWarpsInBlock)) {}

Reg BlockReducer::Reduce(ReduceOp op, Reg value) const {
  Gpu& gpu = *value.gpu;
  Memory totals = totals_;
  totals.type = value.type;
  const Reg thread = gpu.Thread();
  const Reg of_warp = WarpReduce(op, value);
  gpu.If(gpu.WarpLane() == 0, [&] { totals.Store(thread / kWarpSize, of_warp); });
  gpu.SyncBlock();
  const Reg of_warps = gpu.If(
      thread < gpu.BlockSize() / kWarpSize, [&] { return totals[thread]; },
      IdentityOf(gpu, op, value.type));
  gpu.SyncBlock();  // The next reduction uses the same memory.
  return ReduceFirstLanes(op, of_warps, kWarpsInBlock);
}

}  // namespace tracejit::cuda

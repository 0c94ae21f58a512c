// A line is cut into chunks. One pass totals each chunk, these totals are scanned in turn, and a
// second pass scans each chunk from its carry. No block waits for another.

#include "backends/cuda/routines/scan.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "backends/cuda/codegen/collectives.h"

namespace tracejit::cuda {
namespace {

using enum Type;

constexpr uint64_t kSteps = 32;

struct Pass {
  ScanOptions options;
  Type from = kBool;
  Type wide = kBool;
  // The threads that share a chunk of kSteps times as many elements: one, or a warp.
  uint64_t group = 1;
  bool totals_only = false;
};

void EmitPass(Gpu& gpu, const Pass& pass) {
  const auto [input, output, carries, outer, length, inner, chunks] = gpu.Parameters<7>();
  const ReduceOp op = pass.options.op;
  const bool by_warps = pass.group > 1;
  const Reg task = gpu.GlobalThread() / pass.group;
  gpu.If(task < outer * chunks * inner, [&] {
    const Reg lane = gpu.Thread() % pass.group;
    const Reg chunk = task / inner % chunks;
    const Reg start = task / inner / chunks * length * inner + task % inner;
    const Reg begin = chunk * (kSteps * pass.group);
    const Reg identity = IdentityOf(gpu, op, pass.wide);
    const Reg carry =
        pass.totals_only
            ? identity
            : gpu.If(
                  chunk != 0, [&] { return gpu.Input(pass.wide, carries)[task - inner]; },
                  identity);
    const Cell running(identity);
    gpu.For(begin, Min(begin + kSteps * pass.group, length), gpu.Word(pass.group), [&](Reg first) {
      const Reg position = first + lane;
      const Reg index = start + (pass.options.reverse ? length - 1 - position : position) * inner;
      const Reg value = gpu.If(
          position < length, [&] { return gpu.Input(pass.from, input)[index].As(pass.wide); },
          identity);
      if (pass.totals_only) return running.Set(Combine(op, *running, value));
      const Reg inclusive = Combine(op, *running, by_warps ? WarpScan(op, value) : value);
      Reg result = pass.options.exclusive ? *running : inclusive;
      if (by_warps && pass.options.exclusive) {
        const Reg previous = (gpu.WarpLane() - 1) % kWarpSize;
        result = Select(lane == 0, result, gpu.Shuffle(gpu.WholeWarp(), inclusive, previous));
      }
      gpu.If(position < length, [&] {
        gpu.Global(pass.from, output).Store(index, Combine(op, carry, result).As(pass.from));
      });
      running.Set(by_warps ? gpu.Shuffle(gpu.WholeWarp(), inclusive, gpu.UInt(kWarpSize - 1))
                           : inclusive);
    });
    if (!pass.totals_only) return;
    const Reg total = by_warps ? WarpReduce(op, *running) : *running;
    gpu.If(lane == 0, [&] { gpu.Global(pass.wide, output).Store(task, total); });
  });
}

uint64_t ChunkCount(const Pass& pass, const Lines& input) {
  return std::max<uint64_t>(CeilDiv(input.length, kSteps * pass.group), 1);
}

void RunPass(DeviceState& state, const Pass& pass, const Lines& input, uint64_t output,
             uint64_t carries) {
  const uint64_t chunks = ChunkCount(pass, input);
  state.Launch(
      absl::StrCat(pass.totals_only ? "totals " : "scan ", Name(CombiningOp(pass.options.op)), " ",
                   Name(pass.from), " ", Name(pass.wide), " ", pass.group,
                   pass.options.exclusive ? " exclusive" : "",
                   pass.options.reverse ? " reverse" : ""),
      AtLeastThreads(input.outer * chunks * input.inner * pass.group),
      {input.address, output, carries, input.outer, input.length, input.inner, chunks},
      [&](Gpu& gpu) { EmitPass(gpu, pass); });
}

// For each chunk, the total up to its end.
Ref<Buffer> Carries(DeviceState& state, Pass pass, const Lines& input) {
  pass.totals_only = true;
  pass.options.exclusive = false;
  const uint64_t chunks = ChunkCount(pass, input);
  const uint64_t count = input.outer * chunks * input.inner;
  Ref<Buffer> totals = state.memory().Allocate(pass.wide, count);
  RunPass(state, pass, input, AddressOf(*totals), 0);
  if (chunks == 1) return totals;
  Ref<Buffer> carries = state.memory().Allocate(pass.wide, count);
  Scan(state, {.op = pass.options.op},
       {AddressOf(*totals), pass.wide, input.outer, chunks, input.inner}, AddressOf(*carries));
  return carries;
}

void EmitCompress(Gpu& gpu) {
  const auto [mask, output, carries, length, chunks] = gpu.Parameters<5>();
  const Reg chunk = gpu.GlobalThread() / kWarpSize;
  gpu.If(chunk < chunks, [&] {
    const Memory counts = gpu.Input(kUInt32, carries);
    const Memory positions = gpu.Global(kUInt32, output);
    const Reg count = counts[chunks - 1];
    const Cell next(gpu.If(chunk != 0, [&] { return counts[chunk - 1]; }, gpu.UInt(0)));
    const Reg begin = chunk * (kSteps * kWarpSize);
    gpu.For(begin, Min(begin + kSteps * kWarpSize, length), gpu.Word(kWarpSize), [&](Reg first) {
      const Reg i = first + gpu.Thread() % kWarpSize;
      const Reg is_set =
          gpu.If(i < length, [&] { return gpu.Input(kBool, mask)[i]; }, gpu.Literal(kBool, 0));
      const Reg lanes = gpu.Ballot(gpu.WholeWarp(), is_set);
      gpu.If(is_set, [&] {
        positions.Store(*next + Apply(Op::kPopcnt, {lanes & gpu.LowerLanes()}), i.As(kUInt32));
      });
      gpu.If((count.As(kUInt64) <= i) & (i < length), [&] { positions.Store(i, gpu.UInt(0)); });
      next.Set(*next + Apply(Op::kPopcnt, {lanes}));
    });
    gpu.If(gpu.GlobalThread() == 0, [&] { positions.Store(length, count); });
  });
}

}  // namespace

void Scan(DeviceState& state, ScanOptions options, Lines input, uint64_t output) {
  const Pass pass = {options, input.type, Accumulator(input.type),
                     input.inner == 1 && input.length > kSteps ? kWarpSize : 1};
  Ref<Buffer> carries;
  if (ChunkCount(pass, input) > 1) carries = Carries(state, pass, input);
  RunPass(state, pass, input, output, carries ? AddressOf(*carries) : 0);
}

void Compress(DeviceState& state, uint64_t mask, uint64_t length, uint64_t output) {
  const Pass pass = {.from = kBool, .wide = kUInt32, .group = kWarpSize};
  const Lines input = {.address = mask, .type = kBool, .length = length};
  const uint64_t chunks = ChunkCount(pass, input);
  const Ref<Buffer> carries = Carries(state, pass, input);
  state.Launch("compress", AtLeastThreads(chunks * kWarpSize),
               {mask, output, AddressOf(*carries), length, chunks}, EmitCompress);
}

}  // namespace tracejit::cuda

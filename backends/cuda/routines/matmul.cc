// A product is (batch, m, k) times (batch, k, n). When it has too few elements to occupy the
// device, the sum over k is split, and a reduction adds the parts.

#include "backends/cuda/routines/matmul.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/cuda/codegen/collectives.h"
#include "backends/cuda/routines/reduce.h"

namespace tracejit::cuda {
namespace {

// A block computes a square tile, of which each thread holds a square patch in registers.
constexpr uint32_t kTile = 64;
constexpr uint32_t kPatch = 4;
constexpr uint32_t kSide = kTile / kPatch;
constexpr uint32_t kDepth = 16;
// The padding spreads a column over the banks of shared memory, and keeps patches aligned.
constexpr uint32_t kPitch = kTile + kPatch;
static_assert(kSide * kSide == kBlockSize);

constexpr uint64_t kBusyThreads = uint64_t{1} << 17;
constexpr uint64_t kShortestPart = 128;
// Smaller matrices come in batches, which cuBLAS would give a block each.
constexpr uint64_t kFewestTermsForCublas = 4096;

enum class Method : uint8_t {
  kTiles,
  kThreads,  // One for each element, for matrices that would leave most of a tile empty.
  kWarps,    // Likewise. Its threads take the terms of the sum in turn.
};

// Neighbouring threads should read neighbouring elements of the larger operand.
Method ChooseMethod(const Routine& routine) {
  const uint32_t m = routine.outer;
  const uint32_t n = routine.inner;
  if (std::min(m, n) >= kSide && routine.length > kPatch) return Method::kTiles;
  const bool sums_along_a = m >= n && (!routine.transpose_a || m == 1);
  const bool sums_along_b = n >= m && (routine.transpose_b || n == 1);
  return routine.length >= kWarpSize && (sums_along_a || sums_along_b) ? Method::kWarps
                                                                       : Method::kThreads;
}

bool SuitsCublas(const Routine& routine) {
  const uint64_t terms = uint64_t{routine.outer} * routine.length * routine.inner;
  return IsFloat(routine.type) && routine.length > kPatch &&
         (terms >= kFewestTermsForCublas || ChooseMethod(routine) == Method::kTiles);
}

Reg MultiplyAdd(Reg a, Reg b, Reg c) {
  return IsFloat(c.type) ? Apply(Op::kFma, {a, b, c}) : a * b + c;
}

// One matrix of an operand, indexed by its row of A or column of B, and by the place in the sum.
struct Factor {
  Reg Load(Reg outer, Reg depth) const {
    const Reg index = depth_is_contiguous ? outer * k + depth : depth * extent + outer;
    return elements[batch * extent * k + index].As(Accumulator(elements.type));
  }

  Memory elements;
  Reg batch;
  Reg extent;
  Reg k;
  bool depth_is_contiguous = false;
};

// Fills `tile`, which is (kDepth, kPitch), with neighbouring threads on neighbouring elements.
void Stage(Gpu& gpu, const Factor& factor, Reg first_outer, Reg first_depth, const Memory& tile) {
  for (uint32_t round = 0; round < kTile * kDepth / kBlockSize; ++round) {
    const Reg i = gpu.Thread() + uint64_t{round} * kBlockSize;
    const Reg outer = factor.depth_is_contiguous ? i / kDepth : i % kTile;
    const Reg depth = factor.depth_is_contiguous ? i % kDepth : i / kTile;
    const Reg exists = (first_outer + outer < factor.extent) & (first_depth + depth < factor.k);
    tile.Store(depth * kPitch + outer,
               gpu.If(
                   exists, [&] { return factor.Load(first_outer + outer, first_depth + depth); },
                   gpu.Literal(tile.type, 0)));
  }
}

// All kernels write (batch, parts, m, n), and a part takes every `parts`-th step of the sum.
void EmitTiled(Gpu& gpu, const Routine& routine, Type to) {
  const auto [left, right, output, batches, m, k, n, parts] = gpu.Parameters<8>();
  const Type wide = Accumulator(routine.type);
  const Reg tile_columns = CeilDiv(n, kTile);
  const Reg tiles = CeilDiv(m, kTile) * tile_columns;
  const Reg matrix = gpu.Block() / tiles;
  const Reg first_row = gpu.Block() % tiles / tile_columns * kTile;
  const Reg first_column = gpu.Block() % tile_columns * kTile;
  const Reg row = gpu.Thread() / kSide * kPatch;
  const Reg column = gpu.Thread() % kSide * kPatch;
  const Factor a = {gpu.Input(routine.type, left), matrix / parts, m, k, !routine.transpose_a};
  const Factor b = {gpu.Input(routine.type, right), a.batch, n, k, routine.transpose_b};
  const Memory a_tile = gpu.Shared(wide, kDepth * kPitch);
  const Memory b_tile = gpu.Shared(wide, kDepth * kPitch);
  std::vector<Cell> sums;
  sums.reserve(size_t{kPatch} * kPatch);
  for (uint32_t i = 0; i < kPatch * kPatch; ++i) sums.emplace_back(gpu.Literal(wide, 0));

  gpu.For(matrix % parts * kDepth, k, parts * kDepth, [&](Reg first_depth) {
    Stage(gpu, a, first_row, first_depth, a_tile);
    Stage(gpu, b, first_column, first_depth, b_tile);
    gpu.SyncBlock();
    for (uint64_t depth = 0; depth < kDepth; ++depth) {
      const std::vector<Reg> x = a_tile.LoadVector(row + depth * kPitch, kPatch);
      const std::vector<Reg> y = b_tile.LoadVector(column + depth * kPitch, kPatch);
      for (size_t i = 0; i < sums.size(); ++i) {
        sums[i].Set(MultiplyAdd(x[i / kPatch], y[i % kPatch], *sums[i]));
      }
    }
    gpu.SyncBlock();
  });
  for (size_t i = 0; i < sums.size(); ++i) {
    const Reg y = first_row + row + i / kPatch;
    const Reg x = first_column + column + i % kPatch;
    gpu.If((y < m) & (x < n),
           [&] { gpu.Global(to, output).Store((matrix * m + y) * n + x, (*sums[i]).As(to)); });
  }
}

// `strands` threads share an element: one, or a warp.
void EmitDirect(Gpu& gpu, const Routine& routine, Type to, uint32_t strands) {
  const auto [left, right, output, batches, m, k, n, parts] = gpu.Parameters<8>();
  const Reg i = gpu.GlobalThread() / strands;
  const Reg strand = gpu.GlobalThread() % strands;
  gpu.If(i < batches * parts * m * n, [&] {
    const Reg matrix = i / n / m;
    const Reg row = i / n % m;
    const Reg column = i % n;
    const Factor a = {gpu.Input(routine.type, left), matrix / parts, m, k, !routine.transpose_a};
    const Factor b = {gpu.Input(routine.type, right), a.batch, n, k, routine.transpose_b};
    const Cell sum(gpu.Literal(Accumulator(routine.type), 0));
    gpu.For(matrix % parts * strands + strand, k, parts * strands, [&](Reg depth) {
      sum.Set(MultiplyAdd(a.Load(row, depth), b.Load(column, depth), *sum));
    });
    const Reg total = strands == 1 ? *sum : WarpReduce(ReduceOp::kAdd, *sum);
    gpu.If(strand == 0, [&] { gpu.Global(to, output).Store(i, total.As(to)); });
  });
}

}  // namespace

void Matmul(DeviceState& state, const Routine& routine, uint64_t a, uint64_t b, uint64_t output) {
  if (SuitsCublas(routine) && state.cublas().Multiply(state.device(), routine, a, b, output))
    return;

  const uint64_t m = routine.outer;
  const uint64_t k = routine.length;
  const uint64_t n = routine.inner;
  const Method method = ChooseMethod(routine);
  const bool is_tiled = method == Method::kTiles;
  const uint32_t strands = method == Method::kWarps ? kWarpSize : 1;
  const uint64_t threads =
      routine.batch *
      (is_tiled ? CeilDiv(m, kTile) * CeilDiv(n, kTile) * kBlockSize : m * n * strands);
  const uint64_t parts =
      std::max<uint64_t>(std::min(kBusyThreads / threads, k / (kShortestPart * strands)), 1);
  Lines sums = {output, routine.type, routine.batch, parts, m * n};
  Ref<Buffer> temporary;
  if (parts > 1) {
    sums.type = Accumulator(routine.type);
    temporary = state.memory().Allocate(sums.type, routine.output_width() * parts);
    sums.address = AddressOf(*temporary);
  }
  state.Launch(absl::StrCat(is_tiled ? "tiled product " : "product ", Name(routine.type), " ",
                            Name(sums.type), " ", strands, routine.transpose_a ? " a'" : "",
                            routine.transpose_b ? " b'" : ""),
               AtLeastThreads(threads * parts), {a, b, sums.address, routine.batch, m, k, n, parts},
               [&](Gpu& gpu) {
                 if (is_tiled) return EmitTiled(gpu, routine, sums.type);
                 EmitDirect(gpu, routine, sums.type, strands);
               });
  if (temporary) Reduce(state, ReduceOp::kAdd, sums, output, routine.type);
}

}  // namespace tracejit::cuda

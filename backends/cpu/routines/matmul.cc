#include "backends/cpu/routines/matmul.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "backends/cpu/routines/matmul_loops.h"
#include "backends/cpu/routines/reduce.h"
#include "backends/cpu/routines/work.h"
#include "backends/cpu/simd/instruction_set.h"
#include "ir/base/op.h"
#include "ir/base/routine.h"
#include "ir/base/type.h"

namespace tracejit::cpu::routines {
namespace {

// With no more outputs than this, long sums are cut into segments to give the threads work.
constexpr size_t kFewOutputs = size_t{1} << 14;
constexpr size_t kMinSegment = 8 * MatmulLoops::kDepth;
// A matrix of sums is worth shorter ones, up to so many: pieces of its rows would each copy all of
// b.
constexpr size_t kMinMatrixSegment = 128;
constexpr size_t kMatrixSegments = 16;
// Up to this length, summing the lanes of each dot product by itself takes much of the time.
constexpr size_t kLongestShortDot = 128;
constexpr size_t kShortDotRows = 16;  // They fill any vector of sums.
constexpr size_t kMaxPartials = size_t{1} << 20;

Product Describe(const Work& work) {
  const Routine& routine = work.routine;
  const size_t m = routine.outer;
  const size_t k = routine.length;
  const size_t n = routine.inner;
  // A vector is the same either way round, and counts as having consecutive terms.
  const bool a_by_columns = routine.transpose_a && m > 1;
  const bool b_by_columns = routine.transpose_b || n == 1;
  Product p = {.a = work.inputs[0],
               .b = work.inputs[1],
               .c = work.output,
               .a_strides = a_by_columns ? Strides{m * k, 1, m} : Strides{m * k, k, 1},
               .b_strides = b_by_columns ? Strides{k * n, 1, k} : Strides{k * n, n, 1},
               .c_strides = {m * n, n, 1},
               .count = routine.batch,
               .m = m,
               .n = n,
               .k = k};
  // Of a product with a vector and its transpose, take the one that reads the matrix in order.
  if ((n == 1 && a_by_columns) || (m == 1 && b_by_columns)) {
    std::swap(p.a, p.b);
    std::swap(p.m, p.n);
    std::swap(p.a_strides, p.b_strides);
    std::swap(p.a_strides.row, p.a_strides.column);
    std::swap(p.b_strides.row, p.b_strides.column);
    p.c_strides.row = p.n;
  }
  return p;
}

// A method, and the size of the pieces of c that are handed to it.
struct Tiling {
  MatmulLoops::Method method = nullptr;
  size_t rows = 0;
  size_t columns = 0;
  size_t terms_per_cycle = 1;
  size_t scratch_bytes = 0;
  size_t row_unit = 1;  // Pieces start at multiples of it.
};

Tiling ChooseTiling(const Work& work, const Product& p, size_t segments) {
  const auto& loops = TableFor<MatmulLoops>(work.instructions);
  const MatmulLoops::Methods& methods = loops.by_type[static_cast<size_t>(work.routine.type)];
  const size_t size = SizeOf(work.routine.type);
  if (methods.short_dots != nullptr && p.n <= 4 && p.k >= MatmulLoops::kShortestDot &&
      p.k <= kLongestShortDot && p.m >= kShortDotRows && p.a_strides.column == 1)
    return {methods.short_dots, 256, p.n, 32 / size, CeilDiv(p.n * p.k * size, 64) * 64,
            kShortDotRows};
  if (p.n <= 4 && p.k <= 16) return {methods.narrow, 1024, p.n};
  if (p.n == 1) return {methods.dots, CeilDiv(size_t{1} << 13, p.k), 1, 16 / size};
  if (p.m == 1) return {methods.rows, 1, 4096 / size, 16 / size};

  // Every piece copies its block of b, so pieces are as tall as leaves each thread a few.
  const size_t columns = loops.block_bytes / size;
  const size_t others = p.count * segments * CeilDiv(p.n, columns);
  const size_t threads = work.pool->thread_count();
  const size_t cuts = std::max(CeilDiv(threads > 1 ? 4 * threads : 1, others), p.m / 1024);
  const size_t unit = p.a_strides.column == 1 ? MatmulLoops::kRows : MatmulLoops::kPackedRows;
  return {methods.general,
          std::max(CeilDiv(p.m, cuts), unit),
          columns,
          std::min(p.n, 128 / size),
          std::min(p.k, MatmulLoops::kDepth) *
              CeilDiv(loops.block_bytes + MatmulLoops::kPackedRows * size, 64) * 64,
          unit};
}

// How many terms of each sum make one segment.
size_t SegmentTerms(const Product& p, size_t outputs) {
  if (outputs > kFewOutputs) return p.k;
  const size_t shortest =
      p.n == 1 || (p.m == 1 && p.n < kMatrixSegments)
          ? kMinSegment
          : std::clamp(CeilDiv(p.k, kMatrixSegments), kMinMatrixSegment, kMinSegment);
  return std::max(shortest, CeilDiv(p.k, kMaxPartials / outputs));
}

void AddSegments(Work work, const void* partials, size_t segments) {
  work.routine = {.type = work.routine.type,
                  .op = ReduceOp::kAdd,
                  .length = static_cast<uint32_t>(segments),
                  .inner = static_cast<uint32_t>(work.routine.output_width())};
  work.inputs = {partials};
  Reduce(work);
}

// What a worker's scratch memory holds a copy of.
struct alignas(64) Packed {
  Block block;
};

}  // namespace

void Matmul(absl::Span<const Work> works) {
  const Work& work = works[0];
  const size_t size = SizeOf(work.routine.type);
  const size_t outputs = work.routine.output_width();
  if (work.routine.length == 0) {
    for (const Work& each : works) std::memset(each.output, 0, outputs * size);
    return;
  }
  absl::InlinedVector<Product, 4> wholes;
  for (const Work& each : works) wholes.push_back(Describe(each));
  const Product& whole = wholes[0];
  const size_t terms = SegmentTerms(whole, outputs);
  const size_t segments = CeilDiv(whole.k, terms);
  std::optional<Temporary<std::byte>> partials;
  if (segments > 1) partials.emplace(works.size() * segments * outputs * size);
  for (size_t i = 0; partials && i < works.size(); ++i)
    wholes[i].c = partials->data() + i * segments * outputs * size;

  const Tiling tiling = ChooseTiling(work, whole, segments);
  const size_t row_pieces = CeilDiv(whole.m, tiling.rows);
  const size_t column_pieces = CeilDiv(whole.n, tiling.columns);
  const size_t per_product = segments * row_pieces * column_pieces;
  // Even shares, which are also those that the workers have of the kernels before and after.
  const auto first_row = [&, units = CeilDiv(whole.m, tiling.row_unit)](size_t row_piece) {
    return std::min(row_piece * units / row_pieces * tiling.row_unit, whole.m);
  };
  const auto piece = [&](Product p, size_t index, size_t count) {
    const size_t j = index % column_pieces * tiling.columns;
    const size_t row_piece = index / column_pieces % row_pieces;
    const size_t i = first_row(row_piece);
    const size_t segment = index / column_pieces / row_pieces % segments;
    const size_t k = segment * terms;
    const auto offset = [&](const Strides& strides, size_t row, size_t column) {
      return (index / per_product * strides.batch + row * strides.row + column * strides.column) *
             size;
    };
    p.a = static_cast<const std::byte*>(p.a) + offset(p.a_strides, i, k);
    p.b = static_cast<const std::byte*>(p.b) + offset(p.b_strides, k, j);
    p.c = static_cast<std::byte*>(p.c) + offset(p.c_strides, i, j) + segment * outputs * size;
    p.count = count;
    p.m = first_row(row_piece + 1) - i;
    p.n = std::min(tiling.columns, p.n - j);
    p.k = std::min(terms, p.k - k);
    return p;
  };

  const Product first = piece(whole, 0, 1);
  // A thin product takes as long as its elements take to come, perhaps from another core's cache.
  const size_t elements = first.m * first.k + first.k * first.n + first.m * first.n;
  const Ranges ranges(*work.pool, whole.count * per_product * works.size(),
                      first.m * first.n * first.k / tiling.terms_per_cycle + elements + 20);
  const Temporary<std::byte> scratch(ranges.workers() * tiling.scratch_bytes);
  absl::InlinedVector<Packed, 2> packed(ranges.workers());
  ranges.Run([&](size_t begin, size_t end, int worker) {
    std::byte* own = scratch.data() + worker * tiling.scratch_bytes;
    const auto run = [&](Product p) {
      p.packed = &packed[worker].block;
      tiling.method(p, own);
    };
    if (per_product == 1 && works.size() == 1) return run(piece(whole, begin, end - begin));
    for (size_t i = begin; i < end; ++i) run(piece(wholes[i % works.size()], i / works.size(), 1));
  });
  for (size_t i = 0; partials && i < works.size(); ++i)
    AddSegments(works[i], wholes[i].c, segments);
}

}  // namespace tracejit::cpu::routines

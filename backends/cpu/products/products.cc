#include "backends/cpu/products/products.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <type_traits>

#include "backends/cpu/products/microkernels.h"
#include "backends/cpu/products/stage.h"
#include "backends/cpu/simd/instruction_set.h"
#include "ir/base/half.h"
#include "ir/base/matrix_shape.h"

namespace tracejit::cpu {
namespace {

static_assert(sizeof(Row) == kStageRowBytes && Row::kSize == TermSampler::kLanes);
constexpr uint32_t kAllLanes = (1 << kStageLanes) - 1;

// Of the part of a Float16 matrix that is converted at a time. Whole blocks of rows fit in it.
constexpr uint32_t kPanelRows = 24;
constexpr uint32_t kPanelColumns = 128;

const Microkernels& Loops() {
  static const Microkernels& loops = TableFor<Microkernels>(HostInstructionSet());
  return loops;
}

Row* RowAt(std::byte* stage, size_t position) {
  return reinterpret_cast<Row*>(stage + StageOffset(position));
}

// Calls `visit` with each distinct offset among `lanes`, and the lanes that have it.
template <typename Visit>
void ForEachMatrix(const std::byte* stage, uint32_t lanes, Visit visit) {
  const auto* offsets = reinterpret_cast<const uint32_t*>(stage);
  while (lanes != 0) {
    const uint32_t offset = offsets[std::countr_zero(lanes)];
    uint32_t same = 0;
    for (uint32_t i = 0; i < kStageLanes; ++i) same |= (offsets[i] == offset ? 1U : 0U) << i;
    visit(offset, same & lanes);
    lanes &= ~same;
  }
}

void Multiply(const float* matrix, const MatrixShape& shape, const Row* x, Row* y) {
  Loops().multiply({matrix, shape.row_step(), shape.column_step(), shape.rows, shape.columns, x},
                   y);
}

void Multiply(const Half* matrix, const MatrixShape& shape, const Row* x, Row* y) {
  alignas(64) std::array<float, size_t{kPanelRows} * kPanelColumns> elements;
  for (size_t j = 0; j < shape.columns; j += kPanelColumns) {
    for (size_t i = 0; i < shape.rows; i += kPanelRows) {
      const size_t rows = std::min<size_t>(kPanelRows, shape.rows - i);
      const size_t columns = std::min<size_t>(kPanelColumns, shape.columns - j);
      const bool flips = shape.transposed;
      Loops().widen(matrix + i * shape.row_step() + j * shape.column_step(), shape.stride,
                    flips ? columns : rows, flips ? rows : columns, elements.data());
      (j == 0 ? Loops().multiply : Loops().resume)(
          {elements.data(), flips ? 1 : columns, flips ? rows : 1, rows, columns, x + j}, y + i);
    }
  }
}

template <typename T>
void MatVec(const KernelCall* call, uint32_t slot, uint64_t packed, uint32_t lanes,
            std::byte* stage) noexcept {
  const MatrixShape shape = MatrixShape::Unpack(packed);
  const Row* x = RowAt(stage, 0);
  Row* y = RowAt(stage, shape.columns);
  Row* spare = y + shape.rows;
  if (lanes == 0) std::fill_n(y, shape.rows, Row{});
  bool has_results = false;
  ForEachMatrix(stage, lanes, [&](uint32_t offset, uint32_t same) {
    const T* matrix = static_cast<const T*>(call->buffers[slot]) + offset;
    if (same == kAllLanes) return Multiply(matrix, shape, x, y);
    Multiply(matrix, shape, x, spare);
    Loops().select(spare, shape.rows, same, has_results, y);
    has_results = true;
  });
}

// Where one worker's terms for a buffer go.
template <typename T>
class Target {
 public:
  Target(const KernelCall& call, uint32_t slot)
      : elements_(static_cast<T*>(call.buffers[slot])),
        sink_(call.shared[slot] != 0 ? call.sinks[slot] : nullptr),
        sampler_(kIsFloat32 && call.samplers != nullptr ? call.samplers[slot] : nullptr) {}

  // Adds leading rows of a product straight from the registers, as long as nothing needs to see
  // their terms. Gives their number.
  size_t AddUnseen(RowProduct product, uint32_t index, uint32_t stride) {
    if constexpr (kIsFloat32) {
      if (sink_ != nullptr) return 0;
      if (sampler_ != nullptr) {
        product.rows =
            std::min<size_t>(product.rows, std::max(sampler_->countdown, 0) / Row::kSize);
        sampler_->countdown -= static_cast<int32_t>(product.rows * Row::kSize);
      }
      Loops().add(product, elements_ + index, stride);
      return product.rows;
    }
    return 0;
  }

  // Adds the first `count` terms to the elements from `index` on.
  void Add(const Row& terms, uint32_t index, uint32_t count) {
    if constexpr (kIsFloat32) {
      Add(terms.at, index, count);
    } else {
      std::array<Half, Row::kSize> halves;
      std::ranges::transform(terms.at, halves.begin(), [](float x) { return FloatToHalf(x); });
      Add(halves.data(), index, count);
    }
  }

 private:
  static constexpr bool kIsFloat32 = std::is_same_v<T, float>;

  static float Sum(float a, float b) { return a + b; }
  static Half Sum(Half a, Half b) { return FloatToHalf(HalfToFloat(a) + HalfToFloat(b)); }

  void Add(const T* terms, uint32_t index, uint32_t count) {
    if (sink_ == nullptr) {
      T* elements = elements_ + index;
      for (uint32_t i = 0; i < count; ++i) elements[i] = Sum(elements[i], terms[i]);
      if (sampler_ == nullptr) return;
      sampler_->countdown -= TermSampler::Charge(Row::kSize);
      if (sampler_->countdown >= 0) return;
    }
    std::array<uint32_t, Row::kSize> indices;
    std::iota(indices.begin(), indices.end(), index);
    const uint32_t mask = (1 << count) - 1;
    if (sink_ == nullptr) {
      return sampler_->take(sampler_, elements_, indices.data(), terms, mask, Row::kSize);
    }
    sink_->take(sink_, static_cast<uint32_t>(ReduceOp::kAdd), indices.data(), terms, mask,
                Row::kSize);
  }

  T* elements_;
  ScatterSink* sink_;
  TermSampler* sampler_;
};

// Microkernels::multiply, except that a factor of zero suppresses the other.
void MultiplyNonzeros(const RowProduct& product, Row* sums) {
  for (size_t i = 0; i < product.rows; ++i) {
    sums[i] = {};
    for (size_t k = 0; k < product.depth; ++k) {
      const float a = product.a[i * product.row_step + k * product.depth_step];
      for (uint32_t j = 0; j < Row::kSize && a != 0; ++j) {
        const float b = product.b[k].at[j];
        if (b != 0) sums[i].at[j] = std::fma(a, b, sums[i].at[j]);
      }
    }
  }
}

// Adds the sums over the lanes for `count` columns, which `product.b` has for each lane.
template <typename T>
void AddColumns(RowProduct product, bool is_finite, uint32_t index, uint32_t count, uint32_t stride,
                Target<T>& target) {
  const auto skip = [&](size_t rows) {
    product.a += rows * product.row_step;
    product.rows -= rows;
    index += static_cast<uint32_t>(rows) * stride;
  };
  std::array<Row, 12> sums;
  while (product.rows != 0) {
    if (is_finite && count == Row::kSize) skip(target.AddUnseen(product, index, stride));
    RowProduct block = product;
    block.rows = std::min(sums.size(), product.rows);
    (is_finite ? Loops().multiply : &MultiplyNonzeros)(block, sums.data());
    for (uint32_t i = 0; i < block.rows; ++i) target.Add(sums[i], index + i * stride, count);
    skip(block.rows);
  }
}

template <typename T>
void OuterAdd(const KernelCall* call, uint32_t slot, uint64_t packed, uint32_t lanes,
              std::byte* stage) noexcept {
  const MatrixShape shape = MatrixShape::Unpack(packed);
  Target<T> target(*call, slot);
  ForEachMatrix(stage, lanes, [&](uint32_t offset, uint32_t same) {
    const Row* a = RowAt(stage, 0);
    const Row* b = RowAt(stage, shape.rows);
    if (same != kAllLanes) {
      Row* spare = RowAt(stage, shape.rows + shape.columns);
      Loops().select(a, shape.rows, same, /*keeps_others=*/false, spare);
      a = spare;
    }
    const bool is_a_finite = Loops().all_finite(a, shape.rows);
    std::array<Row, kStageLanes> by_lane;
    for (uint32_t j = 0; j < shape.columns; j += Row::kSize) {
      const uint32_t count = std::min(Row::kSize, shape.columns - j);
      Loops().transpose(b + j, count, by_lane.data());
      for (uint32_t others = kAllLanes & ~same; others != 0; others &= others - 1) {
        by_lane[std::countr_zero(others)] = {};
      }
      AddColumns({a->at, Row::kSize, 1, shape.rows, kStageLanes, by_lane.data()},
                 is_a_finite && Loops().all_finite(by_lane.data(), kStageLanes), offset + j, count,
                 shape.stride, target);
    }
  });
}

}  // namespace

const std::array<ProductRoutine, 4> kProductRoutines = {{{"matvec", &MatVec<float>},
                                                         {"matvec_half", &MatVec<Half>},
                                                         {"outer_add", &OuterAdd<float>},
                                                         {"outer_add_half", &OuterAdd<Half>}}};

}  // namespace tracejit::cpu

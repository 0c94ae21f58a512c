#include "backends/cpu/compiler/frame.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <map>
#include <queue>
#include <set>
#include <tuple>
#include <utility>

#include "backends/cpu/kernel_call.h"
#include "backends/cpu/products/stage.h"
#include "backends/cpu/regroup.h"
#include "ir/base/error.h"

namespace tracejit::cpu {
namespace {

constexpr size_t kMostRegisterReductions = 32;
// Rows of a group are a power of two long. Without a gap they would compete for a few of the
// cache's sets.
constexpr uint32_t kRowGap = 16;

// Gives the offset of that many bytes past `end`, and moves `end` on.
size_t Allocate(size_t& end, size_t bytes) {
  const size_t alignment = std::min<size_t>(std::bit_ceil(bytes), 64);
  const size_t offset = (end + alignment - 1) / alignment * alignment;
  end = offset + bytes;
  return offset;
}

uint32_t RowLanes(const CodeLayout& whole) {
  return whole.group() + (whole.group_packets > 1 ? kRowGap : 0);
}

// Values reuse the slots of dead ones, so that the frame stays in the cache.
class SlotAssigner {
 public:
  SlotAssigner(const Kernel& body, const CodeLayout& whole, BodyLayout& layout)
      : body_(body), whole_(whole), layout_(layout) {}

  // A piece may read its variables at its start, and write them at its end.
  void AssignAll() {
    layout_.slots.assign(body_.code.size(), kNoSlot);
    AssignEach({0, static_cast<ValueId>(body_.code.size())}, Op::kParameter);
    for (const Piece& piece : layout_.pieces) {
      FreeBefore(piece.begin);
      AssignEach(piece, Op::kVariable);
      for (ValueId id = piece.begin; id < piece.end; ++id) {
        FreeBefore(id);
        Assign(id);
      }
    }
  }

 private:
  // Whether it is uniform, and the size of a cell.
  using Kind = std::pair<bool, size_t>;
  using UsedSlot = std::tuple<ValueId, Kind, size_t>;  // Until when, and its offset.

  void FreeBefore(ValueId id) {
    for (; !used_.empty() && std::get<0>(used_.top()) < id; used_.pop()) {
      free_[std::get<1>(used_.top())].push_back(std::get<2>(used_.top()));
    }
  }

  void AssignEach(const Piece& range, Op op) {
    for (ValueId id = range.begin; id < range.end; ++id) {
      if (body_.code[id].op == op) Assign(id);
    }
  }

  void Assign(ValueId id) {
    if (layout_.handovers.homes[id] != id || layout_.slots[id] != kNoSlot) return;
    const Instruction& in = body_.code[id];
    const size_t cell = CellSize(in.type);
    if (id < body_.body_start) {
      layout_.slots[id] = Allocate(layout_.frame_end, cell * (in.uniform ? 1 : whole_.packet()));
      return;
    }
    const Kind kind = {in.uniform, cell};
    std::vector<size_t>& offsets = free_[kind];
    if (offsets.empty()) {
      offsets.push_back(Allocate(layout_.frame_end,
                                 cell * (in.uniform ? whole_.group_packets : RowLanes(whole_))));
    }
    layout_.slots[id] = offsets.back();
    offsets.pop_back();
    ValueId until = layout_.handovers.last_uses[id];
    if (in.op == Op::kVariable) {
      const auto piece = std::ranges::upper_bound(layout_.pieces, until, {}, &Piece::end);
      if (piece != layout_.pieces.end() && piece->Contains(until)) until = piece->end - 1;
    }
    used_.emplace(until, kind, layout_.slots[id]);
  }

  const Kernel& body_;
  const CodeLayout& whole_;
  BodyLayout& layout_;
  std::priority_queue<UsedSlot, std::vector<UsedSlot>, std::greater<>> used_;
  std::map<Kind, std::vector<size_t>> free_;
};

// `whole` has the layouts of the callees. The frame is free from `start` on.
void LayOutBody(const Kernel& body, const CodeLayout& whole, size_t start, BodyLayout& layout) {
  layout.frame_end = start;
  for (const CallSite& call : body.calls) {
    layout.frame_end = std::max(layout.frame_end, whole.functions[call.function].frame_end);
  }
  if (layout.is_cut()) SlotAssigner(body, whole, layout).AssignAll();
  layout.scratch_row = layout.is_cut() ? RowLanes(whole) : whole.packet();
  layout.scratch_arrays.clear();
  for (const ScratchArray& array : body.scratch) {
    const uint64_t length = std::max(array.length, 1U);
    if (length * whole.packet() > kMaxWidth) {
      Fail(ErrorKind::kMemory, "tracejit: a local array of ", array.length,
           " elements for each lane is too large to compile. Use a shorter one.");
    }
    layout.scratch_arrays.push_back(
        Allocate(layout.frame_end, length * layout.scratch_row * SizeOf(array.type)));
  }
}

size_t RegroupingDepth(const BodyLayout& layout) {
  // The outermost blocks so far: where each begins, and the depth of its nest.
  std::vector<std::pair<ValueId, size_t>> nests;
  size_t deepest = 0;
  for (const Regrouping& block : layout.regroupings) {
    size_t depth = 1;
    for (; !nests.empty() && nests.back().first > block.begin; nests.pop_back()) {
      depth = std::max(depth, nests.back().second + 1);
    }
    nests.emplace_back(block.begin, depth);
    deepest = std::max(deepest, depth);
  }
  return deepest;
}

}  // namespace

void LayOutFrame(const Kernel& kernel, CodeLayout& layout) {
  std::array<size_t, 2> most_ports = {};  // Of whole functions, and of those that are cut.
  for (size_t i = 0; i < kernel.functions.size(); ++i) {
    size_t& most = most_ports[layout.functions[i].is_cut() ? 1 : 0];
    const Kernel& function = kernel.functions[i];
    most = std::max({most, function.parameters.size(), function.results.size()});
  }
  size_t start = most_ports[0] * layout.parts * layout.port_cell_bytes();
  layout.group_ports = Allocate(start, most_ports[1] * layout.group_port_bytes());
  if (const size_t bytes = StageBytes(kernel)) layout.stage = Allocate(start, bytes);
  size_t spares = RegroupingDepth(layout.body);
  for (size_t i = 0; i < kernel.functions.size(); ++i) {
    LayOutBody(kernel.functions[i], layout, start, layout.functions[i]);
    spares = std::max(spares, RegroupingDepth(layout.functions[i]));
  }
  LayOutBody(kernel, layout, start, layout.body);

  size_t end = layout.body.frame_end;
  layout.reports = Allocate(end, kernel.site_count * layout.report_bytes());
  const auto reductions = static_cast<size_t>(
      std::ranges::count(kernel.buffers, BufferUse::Access::kReduce, &BufferUse::access));
  const bool in_registers = !layout.body.is_cut() && reductions <= kMostRegisterReductions &&
                            (kernel.scalar || layout.packet() >= kAccumulators);
  layout.accumulators.clear();
  for (const BufferUse& use : kernel.buffers) {
    const bool in_frame = use.access == BufferUse::Access::kReduce && !in_registers;
    const size_t bytes = SizeOf(use.type) * kAccumulators * layout.accumulator_sets();
    layout.accumulators.push_back(in_frame ? Allocate(end, bytes) : kNoSlot);
  }
  layout.spare_distance = (end + 63) / 64 * 64;
  layout.frame_bytes = spares * layout.spare_distance + end;
}

std::vector<uint32_t> MakeRegroupTable(const Kernel& body, const BodyLayout& body_layout,
                                       const CodeLayout& layout, const Regrouping& regrouping) {
  // By the size of their elements first, so that equal ones follow each other.
  using Arrays = std::set<std::pair<size_t, size_t>>;
  Arrays bools;
  Arrays uniforms;
  const auto collect = [&](const std::vector<ValueId>& sources,
                           const std::vector<uint32_t>& scratch) {
    Arrays arrays;
    for (const ValueId source : sources) {
      const ValueId home = body_layout.handovers.homes[source];
      if (home < body.body_start) continue;
      const Instruction& in = body.code[home];
      Arrays& kind = !in.uniform ? arrays : in.type == Type::kBool ? bools : uniforms;
      kind.emplace(CellSize(in.type), body_layout.slots[home]);
    }
    for (const uint32_t array : scratch) {
      const size_t size = SizeOf(body.scratch[array].type);
      for (size_t i = 0; i < body.scratch[array].length; ++i) {
        arrays.emplace(size,
                       body_layout.scratch_arrays[array] + i * body_layout.scratch_row * size);
      }
    }
    return arrays;
  };
  const Arrays inputs = collect(regrouping.inputs, regrouping.input_arrays);
  const Arrays outputs = collect(regrouping.outputs, regrouping.output_arrays);

  const RegroupTable table = {
      .packet = layout.packet(),
      .masks = static_cast<uint32_t>(body_layout.slots[body.code[regrouping.test].operands[0]]),
      .gain = regrouping.gain,
      .uniform_count = static_cast<uint32_t>(bools.size() + uniforms.size()),
      .bool_count = static_cast<uint32_t>(bools.size()),
      .input_count = static_cast<uint32_t>(inputs.size()),
      .output_count = static_cast<uint32_t>(outputs.size())};
  const auto header = std::bit_cast<std::array<uint32_t, sizeof(table) / sizeof(uint32_t)>>(table);
  std::vector<uint32_t> words(header.begin(), header.end());
  for (const Arrays* arrays :
       {&std::as_const(bools), &std::as_const(uniforms), &inputs, &outputs}) {
    for (const auto& [size, offset] : *arrays) {
      words.insert(words.end(), {static_cast<uint32_t>(offset), static_cast<uint32_t>(size)});
    }
  }
  return words;
}

}  // namespace tracejit::cpu

#include "backends/cpu/compiler/regrouping.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_set.h"
#include "backends/cpu/compiler/blocks.h"
#include "backends/cpu/products/stage.h"

namespace tracejit::cpu {
namespace {

// A guess at the iterations that a lane still has before it.
constexpr double kIterations = 4;
// Less work is better off in registers, with several vectors interleaved.
constexpr double kLeastWork = 100;
// For each value that has to move.
constexpr double kLeastWorkPerValue = 6;
// An instruction takes this part of the time for copying an element.
constexpr double kInstructionCost = 0.5;

double WorkOf(const Instruction& in) {
  switch (in.op) {
    case Op::kGet:
    case Op::kSet:
    case Op::kPass:
    case Op::kResult: return 0.25;
    case Op::kReport: return 3;
    case Op::kGather: return in.uniform ? 2 : 10;
    case Op::kScatter: return 16;
    case Op::kSqrt:
    case Op::kDiv: return 8;
    default: return static_cast<double>(CodeSize(in));
  }
}

class Chooser {
 public:
  Chooser(const Kernel& body, std::span<const Regroupings> callees)
      : body_(body), callees_(callees), last_loads_(body.scratch.size()) {}

  Regroupings Choose() && {
    open_.emplace_back();
    for (ValueId id = 0; id < body_.code.size(); ++id) {
      const Instruction& in = body_.code[id];
      if (ClosesBlock(in.op)) {
        Close(id);
        continue;
      }
      double work = WorkOf(in);
      if (IsProduct(in.op)) work += ShapeOf(body_, in).size() / 2.0;
      if (in.op == Op::kCall) work += callees_[body_.calls[in.imm].function].work;
      open_.back().work += work;
      open_.back().own_work += work;
      if (OpensBlock(in.op)) {
        const OpenBlock& outer = open_.back();
        open_.push_back({.begin = id,
                         .lanes_since = id,
                         .is_rare = outer.is_rare || IsRare(in),
                         .in_loop = outer.in_loop || IsLoop(outer)});
      }
      if (in.op == Op::kIf) NoteTest(id, open_.end()[-2].lanes_since);
      if (in.op == Op::kBreakUnless) NoteTest(id, std::exchange(open_.back().lanes_since, id));
    }
    result_.work = open_.back().work;
    return std::move(result_);
  }

 private:
  struct OpenBlock {
    ValueId begin = kNoValue;
    ValueId test = kNoValue;  // If it tests a kAny that holds for the packets as they are then.
    ValueId lanes_since = 0;  // No lane has moved since this instruction.
    bool is_rare = false;
    bool in_loop = false;
    double work = 0;
    double own_work = 0;  // Without the blocks inside that regroup.
  };

  bool IsLoop(const OpenBlock& block) const {
    return block.begin != kNoValue && body_.code[block.begin].op == Op::kRepeat;
  }

  void NoteTest(ValueId id, ValueId lanes_since) {
    const ValueId condition = body_.code[id].operands[0];
    const Instruction& any = body_.code[condition];
    if (any.op == Op::kAny && condition >= lanes_since && !body_.code[any.operands[0]].uniform) {
      open_.back().test = id;
    }
  }

  void Close(ValueId end) {
    const OpenBlock block = open_.back();
    open_.pop_back();
    if (block.is_rare) return;
    const double repeats = IsLoop(block) ? kIterations : 1;
    open_.back().work += repeats * block.work;
    const double work = IsLoop(block) ? block.work : block.own_work;
    std::optional<Regrouping> choice;
    if (block.test != kNoValue && work >= kLeastWork) choice = Describe(block, end);
    if (!choice || repeats * work < kLeastWorkPerValue * MovedValues(*choice)) {
      open_.back().own_work += repeats * block.own_work;
      return;
    }
    choice->gain = static_cast<uint32_t>(std::min(repeats * work * kInstructionCost, 1e9));
    result_.blocks.push_back(*std::move(choice));
  }

  double MovedValues(const Regrouping& choice) const {
    size_t count = choice.inputs.size() + choice.outputs.size();
    for (const uint32_t array : choice.input_arrays) count += body_.scratch[array].length;
    for (const uint32_t array : choice.output_arrays) count += body_.scratch[array].length;
    return static_cast<double>(count);
  }

  // Whether it finds its element by the lane's place.
  static bool IsPlaced(const Instruction& in) {
    return in.op == Op::kLane || in.op == Op::kValid || in.op == Op::kStore ||
           (in.op == Op::kLoad && !in.uniform);
  }

  void FindLifetimes() {
    last_uses_ = FindLastUses(body_);
    for (ValueId id = 0; id < body_.code.size(); ++id) {
      if (body_.code[id].op == Op::kScratchLoad) last_loads_[body_.code[id].imm] = id;
    }
  }

  std::optional<Regrouping> Describe(const OpenBlock& block, ValueId end) {
    if (last_uses_.empty()) FindLifetimes();
    const bool is_loop = IsLoop(block);
    absl::btree_set<ValueId> inputs;
    absl::btree_set<ValueId> outputs;
    absl::btree_set<uint32_t> input_arrays;
    absl::btree_set<uint32_t> output_arrays;
    absl::flat_hash_set<ValueId> overwritten;  // Before anything reads them.
    int depth = 0;
    for (ValueId id = block.begin + 1; id < end; ++id) {
      const Instruction& in = body_.code[id];
      if (IsPlaced(in)) return std::nullopt;
      depth += OpensBlock(in.op) ? 1 : ClosesBlock(in.op) ? -1 : 0;
      if (in.op == Op::kSet) {
        const ValueId variable = in.operands[0];
        if (!is_loop && depth == 0 && !inputs.contains(variable)) overwritten.insert(variable);
        if (last_uses_[variable] > end) {
          if (in.uniform) return std::nullopt;
          outputs.insert(variable);
        }
      }
      if (in.op == Op::kScratchLoad || in.op == Op::kScratchStore) input_arrays.insert(in.imm);
      if (in.op == Op::kScratchStore && (block.in_loop || last_loads_[in.imm] > end)) {
        output_arrays.insert(in.imm);
      }
      for (const ValueId operand : in.operands) {
        const ValueId source = SourceOf(body_, operand);
        if (source < (id > block.test ? block.test : block.begin) && source >= body_.body_start &&
            !overwritten.contains(source)) {
          inputs.insert(source);
        }
      }
    }
    return Regrouping{.begin = block.begin,
                      .test = block.test,
                      .end = end,
                      .inputs = {inputs.begin(), inputs.end()},
                      .outputs = {outputs.begin(), outputs.end()},
                      .input_arrays = {input_arrays.begin(), input_arrays.end()},
                      .output_arrays = {output_arrays.begin(), output_arrays.end()}};
  }

  const Kernel& body_;
  std::span<const Regroupings> callees_;
  std::vector<OpenBlock> open_;
  std::vector<ValueId> last_uses_;   // Found when they are first needed.
  std::vector<ValueId> last_loads_;  // For each scratch array.
  Regroupings result_;
};

}  // namespace

Regroupings ChooseRegroupings(const Kernel& body, std::span<const Regroupings> callees) {
  return Chooser(body, callees).Choose();
}

}  // namespace tracejit::cpu

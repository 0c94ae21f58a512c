#include "ir/schedule/marker.h"

#include <algorithm>

namespace tracejit::schedule {
namespace {

// The least work between two marks in straight code.
constexpr int kShortestRun = 4;

Instruction PlainMark(uint32_t section) {
  return {.op = Op::kMark, .uniform = true, .imm = section};
}

int WorkOf(const Instruction& in) {
  switch (in.op) {
    case Op::kLiteral:
    case Op::kSplat:
    case Op::kVariable:
    case Op::kGet:
    case Op::kSet: return 0;
    case Op::kDiv:
    case Op::kMod:
    case Op::kSqrt:
    case Op::kLoad:
    case Op::kStore:
    case Op::kGather:
    case Op::kScatter:
    case Op::kAtomic:
    case Op::kExternal:
    case Op::kMatVec:
    case Op::kOuterAdd:
    case Op::kScratchLoad:
    case Op::kScratchStore: return kShortestRun;
    default: return 1;
  }
}

// For each instruction, the section of a mark to put before it, or kNoSection.
class MarkChooser {
 public:
  explicit MarkChooser(const Kernel& body) : code_(body.code), chosen_(code_.size(), kNoSection) {}

  std::vector<uint32_t> Run() && {
    uint32_t section = kNoSection;
    for (ValueId id = 0; id < code_.size(); ++id) {
      const Instruction& in = code_[id];
      if (in.op == Op::kMark) {
        const bool counts = in.operands[0] != kNoValue;
        if (counts || (in.imm != section && work_ >= kShortestRun)) EndRun();
        section = static_cast<uint32_t>(in.imm);
        if (counts) in_force_ = section;
      } else if (Has(in.op, kControls) || in.op == Op::kCall) {
        EndRun();
        in_force_ = kNoSection;
      } else if (section != kNoSection && in.op != Op::kPass && in.op != Op::kResult &&
                 in.op != Op::kReturn) {
        Extend(id, section);
      }
    }
    EndRun();
    return std::move(chosen_);
  }

 private:
  void Extend(ValueId id, uint32_t section) {
    if (start_ == kNoValue) start_ = id;
    const int work = WorkOf(code_[id]);
    if (work == 0) return;
    work_ += work;
    owed_[section] += work;
    if (members_.empty() || members_.back() != section) members_.push_back(section);
  }

  // The run goes to the section that has been given the least of what it did.
  void EndRun() {
    if (!members_.empty()) {
      const uint32_t owner = std::ranges::max(members_, {}, [&](uint32_t s) { return owed_[s]; });
      owed_[owner] -= work_;
      if (std::exchange(in_force_, owner) != owner) chosen_[start_] = owner;
    }
    members_.clear();
    start_ = kNoValue;
    work_ = 0;
  }

  const std::vector<Instruction>& code_;
  std::vector<uint32_t> chosen_;
  absl::flat_hash_map<uint32_t, int> owed_;
  uint32_t in_force_ = kNoSection;
  // Of the run of instructions that will share a mark.
  ValueId start_ = kNoValue;
  int work_ = 0;
  std::vector<uint32_t> members_;
};

}  // namespace

Marker::Marker(const Program& program, KernelBuilder& builder, std::vector<Section>* sections)
    : program_(&program), builder_(&builder), sections_(sections) {
  if (sections_ == nullptr) return;
  Section root;
  if (!sections_->empty()) {
    root.kind = Section::Kind::kFunction;
    root.origin = OriginOf(static_cast<StepId>(program.size() - 1));
  }
  block_ = Add(root);
  Mark(block_);
}

uint32_t Marker::OriginOf(StepId id) const {
  return program_->origins.empty() ? 0 : program_->origins[id];
}

uint32_t Marker::Add(Section section) {
  sections_->push_back(section);
  return static_cast<uint32_t>(sections_->size() - 1);
}

void Marker::Mark(uint32_t section) {
  if (std::exchange(current_, section) != section) builder_->Effect(PlainMark(section));
}

void Marker::BeginLine(StepId id) {
  if ((*program_)[id].operand_count == 0) return;
  const auto [line, is_new] = lines_.try_emplace(std::pair(block_, OriginOf(id)), 0);
  if (is_new) line->second = Add({Section::Kind::kLine, OriginOf(id), block_});
  Mark(line->second);
}

void Marker::Count(ValueId running) {
  if (sections_ == nullptr) return;
  builder_->Effect({.op = Op::kMark,
                    .operands = {builder_->Varying(running), kNoValue, kNoValue, kNoValue},
                    .imm = block_});
  current_ = block_;
}

void Marker::InBlock(Section::Kind kind, StepId id, absl::FunctionRef<void()> body) {
  if (sections_ == nullptr) return body();
  const uint32_t outer = std::exchange(block_, Add({kind, OriginOf(id), block_}));
  Mark(block_);
  body();
  // The last mark so far may be in dead code.
  builder_->Effect(PlainMark(current_ = block_));
  block_ = outer;
}

void Marker::SetFunction(uint32_t function) {
  if (sections_ != nullptr) (*sections_)[block_].function = function;
}

void Marker::Finish(Kernel& body) const {
  if (sections_ != nullptr) PlaceMarks(body);
}

// No mark comes before `body_start`, so that stays.
void PlaceMarks(Kernel& body) {
  const std::vector<uint32_t> chosen = MarkChooser(body).Run();
  std::vector<Instruction> code;
  std::vector<ValueId> positions(body.code.size());
  for (ValueId id = 0; id < body.code.size(); ++id) {
    Instruction in = body.code[id];
    if (in.op == Op::kMark && in.operands[0] == kNoValue) continue;
    if (chosen[id] != kNoSection) code.push_back(PlainMark(chosen[id]));
    for (ValueId& operand : in.operands) {
      if (operand != kNoValue) operand = positions[operand];
    }
    positions[id] = static_cast<ValueId>(code.size());
    code.push_back(in);
  }
  body.code = std::move(code);
}

}  // namespace tracejit::schedule

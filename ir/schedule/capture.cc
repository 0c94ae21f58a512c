#include "ir/schedule/capture.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

#include "ir/base/origin.h"
#include "ir/function/function.h"
#include "ir/registry/hints.h"
#include "ir/registry/scope.h"

namespace tracejit::schedule {
namespace {

constexpr uint16_t kLoadCost = 4;
constexpr uint16_t kWorthStoring = 9;
constexpr uint16_t kCostCap = 512;
// Bounds on what one evaluation stores unasked, so that a retained tape does not fill the memory.
constexpr size_t kSpareBytes = size_t{64} << 20;
constexpr size_t kSpareArrays = 256;
constexpr size_t kSpareLargeArrays = 4;

// The captures that have not ended. Guarded by the graph's lock.
std::vector<const Capture*>& OpenCaptures() {
  static constinit std::vector<const Capture*>* captures = nullptr;
  if (captures == nullptr) captures = new std::vector<const Capture*>;
  return *captures;
}
std::atomic<uint32_t> end_count = 0;

bool IsSettled(Op op) { return Has(op, kIsConstant); }

// The lanes of a short call are as easy to compute again as any others.
bool RunsOnce(const Node& node) {
  if (node.op != Op::kResult) return Info(node.op).results == Results::kArray;
  const Node& owner = *node.operands()[0];
  if (owner.op == Op::kMatVec) return false;
  return owner.op != Op::kCall || node.is_version || owner.extra->function->has_loops();
}

size_t BytesOf(const Node& node) {
  return size_t{node.width} * std::max(node.length, 1U) * SizeOf(node.type);
}

}  // namespace

uint32_t Capture::WidthClass(uint32_t width) {
  std::vector<uint32_t>& widths = bindings_.widths;
  for (size_t i = widths.size(); i-- > 0;) {
    if (widths[i] == width) return static_cast<uint32_t>(i);
  }
  widths.push_back(width);
  return static_cast<uint32_t>(widths.size() - 1);
}

uint32_t Capture::FunctionNumber(const std::shared_ptr<const Function>& function) {
  const auto [entry, is_new] =
      function_numbers_.try_emplace(function.get(), program_.functions.size());
  if (is_new) program_.functions.push_back(function);
  return entry->second;
}

void Capture::Append(Node* node) {
  const auto id = static_cast<StepId>(program_.size());
  const absl::Span<Node* const> operands = node->operands();
  // Filled in place: copying a struct that was just written field by field stalls the processor.
  Step& step = program_.steps.emplace_back();
  step.op = node->op;
  step.type = node->type;
  step.mode = node->mode;
  step.flags = node->is_version && node->op != Op::kData ? Step::kVersion : uint8_t{0};
  step.length = node->length;
  step.first_operand = static_cast<uint32_t>(program_.operand_lists.size());
  step.operand_count = static_cast<uint32_t>(operands.size());
  uint32_t cost = operands.empty() ? 0 : Info(node->op).kind == OpKind::kComposite ? 8 : 1;
  for (Node* operand : operands) {
    program_.operand_lists.push_back(operand->visit_index);
    Facts& facts = facts_[operand->visit_index];
    ++facts.uses;
    cost += facts.cost;
  }

  if (const Scope* body = Scope::BodyOf(node->scope); body != nullptr) [[unlikely]] {
    // A loop's mask is the first of its nodes to be visited.
    auto loop = std::find_if(open_loops_.rbegin(), open_loops_.rend(),
                             [&](const auto& entry) { return entry.first == body; });
    step.home =
        loop != open_loops_.rend() ? loop->second : open_loops_.emplace_back(body, id).second;
  } else if (node->width != 1) {
    step.width_class = WidthClass(node->width);
  }

  switch (node->op) {
    case Op::kLiteral:
    case Op::kArgument:
    case Op::kCheck:
      step.index = static_cast<uint32_t>(bindings_.constants.size());
      bindings_.constants.push_back(node->bits);
      break;
    case Op::kData:
      step.index = static_cast<uint32_t>(bindings_.buffers.size());
      bindings_.buffers.push_back(node->buffer);
      cost = kLoadCost;
      break;
    case Op::kRoutine:
      step.index = static_cast<uint32_t>(bindings_.routines.size());
      bindings_.routines.push_back(node->extra->routine);
      break;
    case Op::kGather:
    case Op::kScatter:
    case Op::kResult: step.index = static_cast<uint32_t>(node->bits); break;
    case Op::kMatVec:
    case Op::kOuterAdd:
      step.index = static_cast<uint32_t>(node->extra->bits);
      cost += CostOf(step);
      break;
    case Op::kIterate:
      step.index = static_cast<uint32_t>(bindings_.iterations.size());
      bindings_.iterations.push_back(node->extra->iteration);
      break;
    case Op::kCall:
      step.index = FunctionNumber(node->extra->function);
      cost += node->extra->function->cost();
      break;
    case Op::kLoop:
      std::erase_if(open_loops_, [&](const auto& entry) {
        return entry.first == operands[LoopLayout::kMask]->scope;
      });
      break;
    default: break;
  }
  if (HasSeveralResults(node->op) && step.home == kNoStep) {
    for (Node* result : node->extra->results) {
      if (result != nullptr && RunsOnce(*result)) siblings_.push_back(result);
    }
  }
  node->visit_index = id;
  Facts& facts = facts_.emplace_back();
  facts.node = node;
  facts.cost = static_cast<uint16_t>(std::min<uint32_t>(cost, kCostCap));
}

[[gnu::flatten]] bool Capture::Visit(Node* root) {
  const std::vector<const Capture*>& others = OpenCaptures();
  const auto enter = [&](Node* node) {
    if (node->visit == visit_) return true;
    if (node->operands().empty()) {
      node->visit = visit_;
      Append(node);
      return true;
    }
    for (const Capture* other : others) {
      if (other->visit_ == node->visit) return false;
    }
    node->visit = visit_;
    stack_.emplace_back(node, 0);
    return true;
  };

  if (!enter(root)) return false;
  while (!stack_.empty()) {
    auto& [node, position] = stack_.back();
    const absl::Span<Node* const> operands = node->operands();
    while (position < operands.size() && operands[position]->visit == visit_) ++position;
    if (position == operands.size()) {
      Append(node);
      stack_.pop_back();
    } else if (!enter(operands[position++])) {
      return false;
    }
  }
  return true;
}

void Capture::ChooseStored(Graph& graph, bool is_piece) {
  size_t largest_input = 0;
  for (const Buffer* buffer : bindings_.buffers)
    largest_input = std::max(largest_input, buffer->size());
  size_t spare_bytes = 0;
  size_t spare_arrays = 0;
  const auto is_worth_storing = [&](const Facts& facts) {
    const Node& node = *facts.node;
    // A row is stored rather than the whole version of an array that only it still needs.
    if (node.op == Op::kGather && node.bits == kNarrow && node.scope == nullptr) {
      const Node& array = *node.inline_operands[0];
      if (array.is_version && array.handles.load(std::memory_order_relaxed) == 0) return true;
    }
    if (is_piece || !node.was_computed || facts.cost < kWorthStoring || node.op == Op::kCopy ||
        IsShortFormula(node)) {
      return false;
    }
    const size_t bytes = BytesOf(node);
    // What is far larger than its inputs is a broadcast, which is better left as a formula.
    const bool may_be_large =
        spare_arrays < kSpareLargeArrays && (bytes <= 2 * largest_input || facts.cost == kCostCap);
    if (spare_arrays == kSpareArrays || (spare_bytes + bytes > kSpareBytes && !may_be_large)) {
      return false;
    }
    spare_bytes += bytes;
    ++spare_arrays;
    return true;
  };

  // A node survives if anything will refer to it once the stored nodes have dropped their operands.
  for (auto id = static_cast<StepId>(program_.size()); id-- > 0;) {
    Step& step = program_.steps[id];
    Facts& facts = facts_[id];
    Node& node = *facts.node;
    facts.survives |= node.uses > facts.uses || node.handles.load(std::memory_order_acquire) != 0;
    if (IsSettled(step.op)) continue;
    if (facts.survives && step.home == kNoStep && !step.is_stored() &&
        !HasSeveralResults(step.op) && (RunsOnce(node) || is_worth_storing(facts))) {
      step.flags |= Step::kStored;
    }
    if (step.is_stored()) {
      stored_.emplace_back();
      stored_.back() = graph.Share(&node);
    } else if (facts.survives) {
      node.was_computed = true;
      if (is_piece && !node.is_formula) {
        node.depth.store(0, std::memory_order_relaxed);
        node.stages.store(0, std::memory_order_relaxed);
      }
      for (const StepId operand : program_.operands(id)) facts_[operand].survives = true;
    }
  }
}

// Only the targets of scatters are marked, which keeps needless differences out of the cache's
// keys. A loop or a call gets a copy instead, since the user may interrupt it halfway.
void Capture::ChooseDonated() {
  for (StepId id = 0; id < program_.size(); ++id) {
    const Step& step = program_[id];
    if (!Has(step.op, kWritesArray) || step.home != kNoStep) continue;
    const StepId target = program_.operands(id)[0];
    const Node& node = *facts_[target].node;
    if (node.op == Op::kData && !facts_[target].survives && node.buffer->owner_count() == 1 &&
        !node.buffer->is_borrowed()) {
      program_.steps[target].flags |= Step::kDonated;
    }
  }
}

void Capture::NoteOrigins() {
  // Only the CPU runs marks.
  if (!NotesOrigins() || program_.backend != BackendId::kCpu) return;
  for (const Facts& facts : facts_) {
    program_.origins.push_back(facts.node->operands().empty() ? 0 : facts.node->origin);
  }
}

Capture::Status Capture::Begin(BackendId backend, absl::Span<const Var> roots, bool is_piece) {
  program_.backend = backend;
  program_.steps.clear();
  program_.operand_lists.clear();
  program_.functions.clear();
  program_.origins.clear();
  function_numbers_.clear();
  bindings_.widths.assign(1, 1);
  bindings_.constants.clear();
  bindings_.buffers.clear();
  bindings_.routines.clear();
  bindings_.iterations.clear();
  facts_.clear();
  stored_.clear();
  stack_.clear();
  siblings_.clear();
  open_loops_.clear();

  Graph graph;
  visit_ = graph.NewVisit();
  ends_seen_ = end_count.load(std::memory_order_relaxed);
  for (const Var& root : roots) {
    Node* node = root.node();
    if (node->backend != backend || IsSettled(node->op)) continue;
    if (!Visit(node)) return Status::kBusy;
    program_.steps[node->visit_index].flags |= Step::kStored;
  }
  if (program_.steps.empty()) return Status::kNothingToDo;
  for (Node* sibling : siblings_) {
    if (!Visit(sibling)) return Status::kBusy;
  }
  NoteOrigins();
  ChooseStored(graph, is_piece);
  ChooseDonated();
  OpenCaptures().push_back(this);
  return Status::kBegun;
}

void Capture::WaitForOthers(const std::atomic<uint8_t>& interrupt) const {
  for (int attempt = 0; end_count.load(std::memory_order_acquire) == ends_seen_; ++attempt) {
    if (interrupt.load(std::memory_order_relaxed) != 0) return;
    if (attempt < 100) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
}

void Capture::End(absl::Span<Output> outputs) noexcept {
  {
    Graph graph;
    for (Output& output : outputs) {
      // A kLane has no operands, so several threads may have evaluated it.
      Node* node = facts_[output.step].node;
      if (!IsSettled(node->op)) graph.Commit(node, std::move(output.buffer));
    }
    std::erase(OpenCaptures(), this);
    end_count.store(end_count.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }
  stored_.clear();
}

void Capture::AbandonAll(void (*on_torn)(Buffer& buffer)) {
  for (const Capture* capture : OpenCaptures()) {
    for (const Step& step : capture->program_.steps) {
      if ((step.flags & Step::kDonated) != 0) on_torn(*capture->bindings_.buffers[step.index]);
    }
  }
  OpenCaptures().clear();
}

std::vector<uint64_t> Capture::TraceOrder() const {
  std::vector<uint64_t> order;
  order.reserve(facts_.size());
  for (const Facts& facts : facts_) order.push_back(facts.node->id);
  return order;
}

}  // namespace tracejit::schedule

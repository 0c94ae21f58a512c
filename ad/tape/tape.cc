#include "ad/tape/tape.h"

#include <array>
#include <new>

#include "ir/base/origin.h"
#include "ir/base/pool.h"
#include "ir/base/short_lock.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {
namespace {

union Storage {
  Storage* next;
  std::array<std::byte, sizeof(TapeNode)> bytes;
};

constinit ShortLock tape_lock;
const bool kForkSafe = HoldAcrossFork<tape_lock>();

constinit Pool<Storage> pool;
constinit TapeNode* oldest = nullptr;
constinit TapeNode* newest = nullptr;
constinit uint64_t next_id = 1;
constinit size_t live_count = 0;
constinit uint64_t gradient_accesses = 0;

}  // namespace

TapeLock::TapeLock() { tape_lock.lock(); }
TapeLock::~TapeLock() { tape_lock.unlock(); }

TapeNode::TapeNode(const Var& var, Scope* scope, Operation&& operation, bool is_tentative) noexcept
    : type_(var.type()),
      backend_(var.backend()),
      kind_(operation.kind),
      is_tentative_(is_tentative),
      is_abstract_(var.is_abstract()),
      width_(var.free_width()),
      length_(var.length()),
      scope_(scope),
      operation_(std::move(operation)) {
  for (const Edge& operand : operation_.operands) {
    is_abstract_ |= (operand.var && operand.var.is_abstract()) ||
                    (operand.node() != nullptr && operand.node()->is_abstract_);
  }
}

Value TapeNode::Make(Var var, Scope* scope, Operation&& operation, bool is_tentative) {
  const uint32_t origin = CurrentOrigin();
  const TapeLock lock;
  Storage* storage = pool.Next();
  pool.Take();
  auto* node = new (storage) TapeNode(var, scope, std::move(operation), is_tentative);
  node->origin = origin;
  node->id_ = node->variable_id_ = next_id++;
  if (node->kind_ == Operation::Kind::kParameter && !node->operation_.operands.empty()) {
    node->variable_id_ = node->operation_.operands[0].node()->variable_id_;
  }
  node->older_ = std::exchange(newest, node);
  (node->older_ == nullptr ? oldest : node->older_->newer_) = node;
  ++live_count;
  return {std::move(var), node};
}

uint64_t TapeNode::NextId() {
  const TapeLock lock;
  return next_id;
}

size_t TapeNode::LiveCount() {
  const TapeLock lock;
  return live_count;
}

uint64_t TapeNode::GradientAccesses() {
  const TapeLock lock;
  return gradient_accesses;
}

TapeNode* TapeNode::Oldest(const TapeLock& /*lock*/) { return oldest; }

Edge TapeNode::TryShare(const TapeLock& /*lock*/) {
  Edge edge;
  uint64_t count = count_.load(std::memory_order_relaxed);
  while (count != 0 && !count_.compare_exchange_weak(count, count + kEdgeCount)) {
  }
  if (count != 0) edge.node_ = this;
  return edge;
}

Var TapeNode::Zeros() const {
  const Var zeros = trace::Literal(backend_, type_, 0, Extent::Free(width_));
  return length_ == 0 ? zeros : trace::LocalFill(zeros, length_);
}

Value TapeNode::gradient() const {
  const TapeLock lock;
  ++gradient_accesses;
  return gradient_.value();
}

bool TapeNode::SwapGradient(Edge& edge, const Value* expected) {
  const bool is_on_tape = edge.node_ != nullptr;
  {
    const TapeLock lock;
    if (expected != nullptr &&
        !(gradient_.var == expected->var() && gradient_.node_ == expected->tape())) {
      return false;
    }
    ++gradient_accesses;
    std::swap(edge.var, gradient_.var);
    std::swap(edge.node_, gradient_.node_);
    gradient_is_on_tape_.store(is_on_tape, std::memory_order_relaxed);
  }
  // Nobody could read it, and it might keep this node alive for ever.
  if (is_on_tape && count_.load(std::memory_order_acquire) >> 32 == 0) ExchangeGradient({});
  return true;
}

Value TapeNode::ExchangeGradient(const Value& gradient) {
  Edge edge(gradient);
  SwapGradient(edge, nullptr);
  return edge.value();
}

void TapeNode::UpdateGradient(absl::FunctionRef<Value(const Value&)> update) {
  for (;;) {
    const Value old = gradient();
    Edge edge(update(old));
    if (SwapGradient(edge, &old)) return;
  }
}

void TapeNode::CutEdges(absl::FunctionRef<bool(size_t)> should_cut) {
  absl::InlinedVector<Edge, 3> cut;
  Var result;
  Ref<RuleBase> rule;
  const TapeLock lock;
  if (loans_ != 0 && revised_ == nullptr) revised_ = std::make_unique<Operation>(operation_);
  Operation& operation = revised_ == nullptr ? operation_ : *revised_;
  size_t edges = 0;
  size_t doomed = 0;
  for (size_t i = 0; i < operation.operands.size(); ++i) {
    if (operation.operands[i].node_ == nullptr) continue;
    ++edges;
    doomed += should_cut(i) ? 1 : 0;
  }
  if (doomed == 0) return;
  lost_edges_.store(true, std::memory_order_relaxed);
  if (doomed < edges) {
    for (size_t i = 0; i < operation.operands.size(); ++i) {
      Edge& operand = operation.operands[i];
      if (operand.node_ != nullptr && should_cut(i))
        cut.emplace_back().node_ = std::exchange(operand.node_, nullptr);
    }
    return;
  }
  cut = std::move(operation.operands);
  result = std::move(operation.result);
  rule = std::move(operation.rule);
  operation.operands.clear();
}

void TapeNode::EndLoan() noexcept {
  std::unique_ptr<Operation> outdated;
  const TapeLock lock;
  if (--loans_ != 0 || revised_ == nullptr) return;
  outdated = std::move(revised_);
  std::swap(operation_, *outdated);
}

void TapeNode::Destroy() noexcept {
  {
    const TapeLock lock;
    (older_ == nullptr ? oldest : older_->newer_) = newer_;
    (newer_ == nullptr ? newest : newer_->older_) = older_;
    --live_count;
  }
  // Deleting a node releases its operands. The outermost call takes them in turn, without
  // recursion.
  static thread_local constinit TapeNode** pending = nullptr;
  TapeNode**& list = pending;
  if (list != nullptr) {
    older_ = std::exchange(*list, this);
    return;
  }
  older_ = nullptr;
  TapeNode* head = this;
  list = &head;
  while (head != nullptr) {
    TapeNode* node = std::exchange(head, head->older_);
    node->~TapeNode();
    const TapeLock lock;
    pool.Return(new (node) Storage);
  }
  list = nullptr;
}

void Value::Retain(TapeNode* node) {
  node->count_.fetch_add(TapeNode::kValueCount, std::memory_order_relaxed);
}

void Value::Release(TapeNode* node) noexcept {
  if (!node->gradient_is_on_tape_.load(std::memory_order_relaxed)) {
    return node->Release(TapeNode::kValueCount);
  }
  constexpr uint64_t kUpperHalf = TapeNode::kValueCount - TapeNode::kEdgeCount;
  if (node->count_.fetch_sub(kUpperHalf, std::memory_order_acq_rel) >> 32 == 1) {
    node->ExchangeGradient({});
  }
  node->Release(TapeNode::kEdgeCount);
}

}  // namespace tracejit::ad

#include "ir/registry/graph.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/base/origin.h"
#include "ir/base/pool.h"
#include "ir/base/prefetch.h"
#include "ir/base/short_lock.h"
#include "ir/registry/scope.h"

namespace tracejit {
namespace {

constexpr int kLeafBucketBits = 12;
constexpr size_t kWriteLists = 64;
// Value numbering may miss: the scheduler merges equal instructions exactly.
constexpr int kCandidates = 12;

// Never destroyed, since handles may outlive main().
struct Store {
  Pool<Node> pool;
  size_t live = 0;
  uint64_t last_id = 0;
  uint64_t last_visit = 0;
  uint64_t evaluated_formulas = 0;
  size_t threads_seen = 0;
  std::array<Node*, size_t{1} << kLeafBucketBits> leaves = {};
  std::array<Node*, kWriteLists> writes = {};
  absl::flat_hash_map<const Node*, std::string>* labels = nullptr;
};

constinit ShortLock graph_lock;
constinit Store store;
const bool kForkSafe = HoldAcrossFork<graph_lock>();

void Link(Node* node, Node*& head) {
  node->next = head;
  node->link = &head;
  if (head != nullptr) head->link = &node->next;
  head = node;
}

void Unlink(Node* node) {
  if (node->link == nullptr) return;
  *node->link = node->next;
  if (node->next != nullptr) node->next->link = node->link;
  node->link = nullptr;
}

void MoveFirst(Node*& from, Node*& to) {
  Node* node = std::exchange(from, from->next);
  node->next = std::exchange(to, node);
}

Node*& CandidatesFor(const NodeSpec& spec, absl::Span<Node* const> operands) {
  if (operands.empty()) {
    const uint64_t key =
        (spec.bits ^ (spec.bits >> 29)) + spec.width * uint64_t{31} + static_cast<int>(spec.type);
    return store.leaves[(key * 0x9e3779b97f4a7c15) >> (64 - kLeafBucketBits)];
  }
  Node* newest = operands[0];
  for (Node* operand : operands.subspan(1)) {
    if (operand->id > newest->id) newest = operand;
  }
  return newest->first_user;
}

bool Matches(const Node& node, const NodeSpec& spec, absl::Span<Node* const> operands) {
  if (node.op != spec.op) return false;
  // The caller compares the routines.
  if (spec.op == Op::kRoutine) [[unlikely]]
    return node.operands() == operands;
  if (node.bits != spec.bits || node.type != spec.type || node.mode != spec.mode ||
      node.width != spec.width || node.length != spec.length || node.scope != spec.scope ||
      node.backend != spec.backend) {
    return false;
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    if (node.inline_operands[i] != operands[i]) return false;
  }
  return true;
}

Node*& ThreadWrites() {
  static thread_local constinit size_t number = 0;
  if (number == 0) number = ++store.threads_seen;
  return store.writes[number % kWriteLists];
}

}  // namespace

Graph::Graph() { graph_lock.lock(); }

Graph::~Graph() {
  graph_lock.unlock();
  if (!dead_buffers_.empty() || dead_nodes_ != nullptr) DestroyGarbage();
}

[[gnu::noinline]] void Graph::DestroyGarbage() noexcept {
  for (Buffer* buffer : dead_buffers_) buffer->Release();
  if (dead_nodes_ == nullptr) return;

  // A branch's mask keeps the branch before it alive, so the outermost call takes them in turn.
  static thread_local constinit Node** outermost = nullptr;
  if (outermost != nullptr) {
    while (dead_nodes_ != nullptr) MoveFirst(dead_nodes_, *outermost);
    return;
  }
  outermost = &dead_nodes_;
  Node* emptied = nullptr;
  while (dead_nodes_ != nullptr) {
    MoveFirst(dead_nodes_, emptied);
    if (emptied->op == Op::kData) emptied->buffer->Release();
    if (emptied->scope != nullptr) emptied->scope->Release();
  }
  outermost = nullptr;
  const std::lock_guard lock(graph_lock);
  while (emptied != nullptr) store.pool.Return(std::exchange(emptied, emptied->next));
}

Var Graph::Add(const NodeSpec& spec, absl::Span<Node* const> operands) {
  Node* node = store.pool.Next();
  if (HasExtra(spec.op)) [[unlikely]] {
    auto extra = std::make_unique<NodeExtra>();
    extra->operands.assign(operands.begin(), operands.end());
    extra->results.resize(spec.result_count);
    extra->bits = spec.bits;
    node->extra = extra.release();
  } else {
    node->bits = spec.bits;
    node->inline_count = static_cast<uint8_t>(operands.size());
    for (size_t i = 0; i < operands.size(); ++i) node->inline_operands[i] = operands[i];
  }
  store.pool.Take();
  ++store.live;

  uint32_t depth = 0;
  bool is_abstract = spec.op == Op::kParameter && spec.scope == nullptr;
  bool is_formula = IsElementwise(spec.op) || spec.op == Op::kLiteral || spec.op == Op::kLane ||
                    (spec.op == Op::kCopy && spec.mode == 0);
  uint8_t stages = 0;
  for (Node* operand : operands) {
    ++operand->uses;
    is_formula &= operand->is_formula;
    stages = std::max(stages, operand->stages.load(std::memory_order_relaxed));
    is_abstract |= operand->is_abstract;
    depth = std::max(depth, operand->depth.load(std::memory_order_relaxed) + 1);
  }
  node->id = ++store.last_id;
  node->scope = spec.scope;
  if (spec.scope != nullptr) spec.scope->Retain();
  node->width = spec.width;
  node->length = spec.length;
  // Leaves are shared by all lines.
  node->origin = NotesOrigins() && !operands.empty() ? CurrentOrigin() : 0;
  node->type = spec.type;
  node->backend = spec.backend;
  node->is_literal = spec.op == Op::kLiteral;
  node->is_version = spec.is_version;
  node->is_abstract = is_abstract;
  node->is_formula = is_formula;
  node->stages.store(stages, std::memory_order_relaxed);
  node->handles.store(1, std::memory_order_relaxed);
  node->depth.store(depth, std::memory_order_relaxed);
  node->op = spec.op;
  node->mode = spec.mode;
  node->was_computed = node->is_superseded = node->has_label = false;
  node->visit = 0;
  if (Has(spec.op, kReadsArray | kWritesArray | kNeedsAllLanes)) [[unlikely]]
    CountStages(*node);
  if (spec.op == Op::kResult) operands[0]->extra->results[spec.bits] = node;

  Var var;
  var.node_ = node;
  return var;
}

Var Graph::FindOrAdd(const NodeSpec& spec, absl::Span<Node* const> operands) {
  Node*& head = CandidatesFor(spec, operands);
  int remaining = kCandidates;
  for (Node* node = head; node != nullptr && remaining-- > 0; node = node->next) {
    if (Matches(*node, spec, operands)) return Share(node);
  }
  Var var = Add(spec, operands);
  Link(var.node_, head);
  return var;
}

[[gnu::flatten]] Var Graph::LockAndFindOrAdd(const NodeSpec& spec,
                                             absl::Span<Node* const> operands) {
  // Most ops have two operands, and get code without loops.
  if (operands.size() == 2) return Graph().FindOrAdd(spec, operands.first(2));
  return Graph().FindOrAdd(spec, operands);
}

Var Graph::AddData(const NodeSpec& spec, Ref<Buffer> buffer) {
  // If Add throws, the buffer must not die under the lock.
  dead_buffers_.push_back(buffer.Leak());
  Var var = Add(spec, {});
  var.node_->buffer = dead_buffers_.back();
  dead_buffers_.pop_back();
  return var;
}

Var Graph::Share(Node* node) {
  node->handles.fetch_add(1, std::memory_order_relaxed);
  Var var;
  var.node_ = node;
  return var;
}

void Graph::DropOperands(Node* node, Node*& unused) {
  Unlink(node);
  if (node->op == Op::kResult) node->inline_operands[0]->extra->results[node->bits] = nullptr;
  for (Node* operand : node->operands()) {
    if (--operand->uses == 0 && operand->handles.load(std::memory_order_acquire) == 0) {
      Unlink(operand);
      operand->next = std::exchange(unused, operand);
    }
  }
  if (HasExtra(node->op)) delete node->extra;
}

void Graph::Free(Node* node) {
  Unlink(node);
  node->next = nullptr;
  for (Node* unused = node; unused != nullptr;) {
    node = unused;
    unused = node->next;
    // A long trace dies from its end.
    Prefetch(node, -kLookAhead);
    DropOperands(node, unused);
    if (node->has_label) store.labels->erase(node);
    const bool has_buffer = node->op == Op::kData;
    const bool waits =
        node->scope != nullptr || (has_buffer && dead_buffers_.size() >= kInlineBuffers);
    if (has_buffer && !waits) dead_buffers_.push_back(node->buffer);
    node->id = 0;
    if (waits) {
      node->next = std::exchange(dead_nodes_, node);
    } else {
      store.pool.Return(node);
    }
    --store.live;
  }
}

void Graph::Commit(Node* node, Ref<Buffer> buffer) {
  Node* unused = nullptr;
  DropOperands(node, unused);
  if (node->is_formula && !IsFloat(node->type)) ++store.evaluated_formulas;
  node->op = Op::kData;
  node->mode = 0;
  node->inline_count = 0;
  node->stages.store(0, std::memory_order_relaxed);
  node->buffer = buffer.Leak();
  node->depth.store(0, std::memory_order_relaxed);
  while (unused != nullptr) Free(std::exchange(unused, unused->next));
}

void Graph::CountStages(Node& node) {
  const absl::Span<Node* const> operands = node.operands();
  unsigned stages = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Node& operand = *operands[i];
    // Terms of one sum share a launch, and a version has counted the launch that writes it.
    bool waits = Has(node.op, kNeedsAllLanes | kWritesArray);
    if (i == 0 && Has(node.op, kReadsArray))
      waits = !Has(operand.op, kIsConstant) && !operand.is_version;
    if (i == 0 && IsScatter(node.op)) waits = node.mode == static_cast<uint8_t>(ReduceOp::kNone);
    stages = std::max(stages, operand.stages.load(std::memory_order_relaxed) + (waits ? 1U : 0U));
  }
  node.stages.store(std::min(stages, 255U), std::memory_order_relaxed);
}

uint64_t Graph::NewVisit() { return ++store.last_visit; }

void Graph::ListWrite(Node* version, Node* previous) {
  if (previous->is_version) Unlink(previous);
  if (!version->is_version || version->op == Op::kData) return;
  Unlink(version);
  Link(version, ThreadWrites());
}

void Graph::TakeWrites(std::vector<Var>& versions) {
  for (Node*& head = ThreadWrites(); head != nullptr; Unlink(head)) {
    // Nobody can ask for a version that has no handle, and its users compute it if they need it.
    if (head->handles.load(std::memory_order_relaxed) == 0) continue;
    versions.emplace_back();
    versions.back() = Share(head);
  }
}

void Graph::SetLabel(Node* node, std::string label) {
  if (store.labels == nullptr) store.labels = new absl::flat_hash_map<const Node*, std::string>;
  (*store.labels)[node] = std::move(label);
  node->has_label = true;
}

std::string Graph::Label(const Node* node) const {
  return node->has_label ? store.labels->at(node) : std::string();
}

size_t Graph::live_count() const { return store.live; }

uint64_t Graph::next_id() const { return store.last_id + 1; }

uint64_t Graph::evaluated_formulas() const { return store.evaluated_formulas; }

void Graph::ForEachNode(absl::FunctionRef<void(Node&)> visit) {
  store.pool.ForEach([&](Node& node) {
    if (node.id != 0) visit(node);
  });
}

[[gnu::flatten]] void Var::Release(Node* node) noexcept {
  uint32_t count = node->handles.load(std::memory_order_relaxed);
  while (count > 1) {
    if (node->handles.compare_exchange_weak(count, count - 1, std::memory_order_acq_rel)) return;
  }
  Graph graph;
  // The sole handle cannot be copied behind our back, which saves an atomic instruction.
  if (node->handles.load(std::memory_order_acquire) == 1) {
    node->handles.store(0, std::memory_order_relaxed);
  } else if (node->handles.fetch_sub(1, std::memory_order_acq_rel) != 1) {
    return;
  }
  if (node->uses == 0) graph.Free(node);
}

}  // namespace tracejit

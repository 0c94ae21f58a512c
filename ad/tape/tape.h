// The tape: a graph of the operations that derivatives can flow through.
//
// Tape nodes are never merged, and survive evaluation. They record primal operations and not
// weights, so a sweep that is recorded itself gives derivatives of the next order.

#ifndef AD_TAPE_TAPE_H_
#define AD_TAPE_TAPE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "ad/tape/value.h"
#include "ir/base/op.h"
#include "ir/base/ref.h"
#include "ir/registry/scope.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

// A Value as the tape holds it. Either part may be empty. A gradient that only edges keep reachable
// is dropped, since nobody can ask for it and it may refer to its own node.
class Edge {
 public:
  Edge() = default;
  Edge(Var var, TapeNode* node);
  explicit Edge(const Value& value) : Edge(value.var(), value.tape()) {}
  Edge(const Edge& other) : Edge(other.var, other.node_) {}
  Edge(Edge&& other) noexcept
      : var(std::move(other.var)), node_(std::exchange(other.node_, nullptr)) {}
  Edge& operator=(Edge other) noexcept {
    std::swap(var, other.var);
    std::swap(node_, other.node_);
    return *this;
  }
  ~Edge();

  bool operator==(const Edge& other) const { return var == other.var && node_ == other.node_; }
  TapeNode* node() const { return node_; }
  Value value() const { return {var, node_}; }

  Var var;

 private:
  friend class TapeNode;

  TapeNode* node_ = nullptr;
};

// The part of ad/tape/rule.h's Rule that the tape needs to know.
class RuleBase : public RefCounted<RuleBase> {
 public:
  virtual ~RuleBase() = default;
  virtual std::string name() const = 0;
};

// What a node computes. Operands and the result have a Var only if the derivative needs it.
struct Operation {
  enum class Kind : uint8_t {
    kLeaf,
    kElementwise,  // `op`, which may also be kCopy or kMerge.
    kRule,         // A rule with one output.
    kHub,          // A rule with `number` outputs.
    kOutput,       // Output `number` of the hub that is its operand.
    kParameter,    // Of a function. The operand, if any, is the initial value of a loop's state.
  };

  Kind kind = Kind::kLeaf;
  Op op = Op::kCopy;
  bool is_watched = false;  // A variable of a transform, which stores no gradient there.
  uint32_t number = 0;
  absl::InlinedVector<Edge, 3> operands;
  Var result;
  Ref<RuleBase> rule;
};

// The lock on all nodes' operations and gradients. No Value or Edge may be dropped under it.
class TapeLock {
 public:
  TapeLock();
  TapeLock(const TapeLock&) = delete;
  TapeLock& operator=(const TapeLock&) = delete;
  ~TapeLock();
};

class TapeNode {
 public:
  // A node for `var`, which is in `scope`.
  static Value Make(Var var, Scope* scope, Operation&& operation, bool is_tentative);
  // The id of the next node.
  static uint64_t NextId();
  static size_t LiveCount();
  // How often any thread has read or stored a gradient.
  static uint64_t GradientAccesses();

  // Ids grow with time, so operands have lower ones than their users.
  uint64_t id() const { return id_; }
  // That of the variable that the user knows: a loop's parameter stands for its initial value.
  uint64_t variable_id() const { return variable_id_; }
  Type type() const { return type_; }
  BackendId backend() const { return backend_; }
  uint32_t width() const { return PinWidth(width_); }
  uint32_t free_width() const { return width_; }
  uint32_t length() const { return length_; }
  Scope* scope() const { return scope_.get(); }
  Scope* body() const { return Scope::BodyOf(scope_.get()); }
  Operation::Kind kind() const { return kind_; }
  // It depends only on loop state that had no derivative on entry, though it may get one later.
  bool is_tentative() const { return is_tentative_; }
  // Its value or its derivative depends on a placeholder: see ir/trace/placeholder.h.
  bool is_abstract() const { return is_abstract_; }
  // Its Values and Edges.
  uint32_t use_count() const { return static_cast<uint32_t>(count_.load()); }
  bool has_values() const { return count_.load() >> 32 != 0; }
  // Zeros with its type and dimensions.
  Var Zeros() const;

  Value gradient() const;
  Value ExchangeGradient(const Value& gradient);
  // Stores `update` of the gradient, and calls it again if another thread was quicker.
  void UpdateGradient(absl::FunctionRef<Value(const Value&)> update);

  // A node without edges acts as a leaf. `should_cut` runs under the lock.
  void CutEdges(absl::FunctionRef<bool(size_t position)> should_cut);
  void EndLoan() noexcept;
  // Whether edges have been cut since this was last called.
  bool TakeLostEdges() {
    return lost_edges_.load(std::memory_order_relaxed) && lost_edges_.exchange(false);
  }

  uint32_t origin = 0;  // Of the primal operation: see Node::origin.

  // Set on a loop's parameter when a traversal from inside the body passes through it.
  std::atomic<bool> was_traversed = false;

  // It belongs to the body of a scan, so no traversal from outside may enter it.
  std::atomic<bool> is_sealed = false;

  // These need the lock.
  const Operation& operation(const TapeLock& /*lock*/) const {
    return revised_ == nullptr ? operation_ : *revised_;
  }
  // The operation, for reading without the lock until EndLoan: edges that are cut meanwhile stay in
  // it. Null if it must be copied instead.
  Operation* Lend(const TapeLock& /*lock*/) {
    if (revised_ != nullptr) return nullptr;
    ++loans_;
    return &operation_;
  }
  bool has_gradient(const TapeLock& /*lock*/) const { return static_cast<bool>(gradient_.var); }
  // All nodes form a list by id. One that is being freed is still on it: TryShare gives no node
  // then.
  static TapeNode* Oldest(const TapeLock& lock);
  TapeNode* newer(const TapeLock& /*lock*/) const { return newer_; }
  Edge TryShare(const TapeLock& lock);
  // Scratch for whoever holds the lock.
  uint32_t visit_index = 0;
  uint64_t visit = 0;

 private:
  friend class Edge;
  friend class Value;

  // The lower half of the count has all references, and the upper half the Values among them.
  static constexpr uint64_t kEdgeCount = 1;
  static constexpr uint64_t kValueCount = uint64_t{1} << 32 | 1;

  TapeNode(const Var& var, Scope* scope, Operation&& operation, bool is_tentative) noexcept;
  ~TapeNode() = default;

  void Release(uint64_t count) noexcept {
    if (count_.fetch_sub(count, std::memory_order_acq_rel) == count) Destroy();
  }
  void Destroy() noexcept;
  // Does nothing and returns false if `expected` is given and is not the gradient.
  bool SwapGradient(Edge& edge, const Value* expected);

  Type type_;
  BackendId backend_;
  Operation::Kind kind_;
  bool is_tentative_;
  bool is_abstract_;
  std::atomic<bool> lost_edges_ = false;
  std::atomic<bool> gradient_is_on_tape_ = false;
  uint32_t width_;
  uint32_t length_;
  uint32_t loans_ = 0;
  std::atomic<uint64_t> count_ = 0;
  uint64_t id_ = 0;
  uint64_t variable_id_ = 0;
  Ref<Scope> scope_;
  Operation operation_;
  std::unique_ptr<Operation> revised_;  // Stands in for one that was cut while it was lent.
  Edge gradient_;
  TapeNode* older_ = nullptr;
  TapeNode* newer_ = nullptr;
};

inline Edge::Edge(Var var, TapeNode* node) : var(std::move(var)), node_(node) {
  if (node_ != nullptr) node_->count_.fetch_add(TapeNode::kEdgeCount, std::memory_order_relaxed);
}

inline Edge::~Edge() {
  if (node_ != nullptr) node_->Release(TapeNode::kEdgeCount);
}

}  // namespace tracejit::ad

#endif  // AD_TAPE_TAPE_H_

// A counted handle to an immutable array value. Handles may be copied and dropped on any thread.

#ifndef IR_REGISTRY_VAR_H_
#define IR_REGISTRY_VAR_H_

#include <atomic>
#include <cstdint>
#include <utility>

#include "ir/base/type.h"
#include "ir/registry/node.h"
#include "ir/registry/width.h"

namespace tracejit {

class Var {
 public:
  Var() = default;
  Var(const Var& other) : node_(other.node_) {
    if (node_ != nullptr) node_->handles.fetch_add(1, std::memory_order_relaxed);
  }
  Var(Var&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  Var& operator=(Var other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~Var() {
    if (node_ != nullptr) Release(node_);
  }

  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Var& other) const { return node_ == other.node_; }

  // A number that no other value in this process has or will have.
  uint64_t id() const { return node_->id; }
  Type type() const { return node_->type; }
  BackendId backend() const { return node_->backend; }
  uint32_t width() const { return PinWidth(node_->width); }
  // The same, for a caller that only tests it for being 0, 1 or another width, or passes it to
  // Extent::Free. See ir/registry/width.h.
  uint32_t free_width() const { return node_->width; }
  // The size of a lane's private array, or zero for an ordinary value.
  uint32_t length() const { return node_->length; }
  bool is_literal() const { return node_->is_literal; }
  Bits literal() const { return node_->bits; }
  bool Is(Bits bits) const { return is_literal() && literal() == bits; }
  // Whether it depends on a placeholder: see ir/trace/placeholder.h.
  bool is_abstract() const { return node_->is_abstract; }
  // The innermost symbolic region that the value depends on, or null.
  Scope* scope() const { return node_->scope; }

  Node* node() const { return node_; }

 private:
  friend class Graph;

  static void Release(Node* node) noexcept;

  Node* node_ = nullptr;
};

}  // namespace tracejit

#endif  // IR_REGISTRY_VAR_H_

// A differentiable value: an array, and its place on the tape if it has one.

#ifndef AD_TAPE_VALUE_H_
#define AD_TAPE_VALUE_H_

#include <cstdint>
#include <utility>

#include "ir/base/type.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

class TapeNode;

class Value {
 public:
  Value() = default;
  Value(Var var) : var_(std::move(var)) {}  // NOLINT(google-explicit-constructor)
  Value(Var var, TapeNode* tape) : var_(std::move(var)), tape_(tape) {
    if (tape_ != nullptr) Retain(tape_);
  }
  Value(const Value& other) : Value(other.var_, other.tape_) {}
  Value(Value&& other) noexcept
      : var_(std::move(other.var_)), tape_(std::exchange(other.tape_, nullptr)) {}
  Value& operator=(Value other) noexcept {
    std::swap(var_, other.var_);
    std::swap(tape_, other.tape_);
    return *this;
  }
  ~Value() {
    if (tape_ != nullptr) Release(tape_);
  }

  explicit operator bool() const { return static_cast<bool>(var_); }
  bool operator==(const Value& other) const { return var_ == other.var_ && tape_ == other.tape_; }

  // The value without its derivative.
  const Var& var() const { return var_; }
  TapeNode* tape() const { return tape_; }

  Type type() const { return var_.type(); }
  BackendId backend() const { return var_.backend(); }
  uint32_t width() const { return var_.width(); }
  uint32_t free_width() const { return var_.free_width(); }

 private:
  static void Retain(TapeNode* node);
  static void Release(TapeNode* node) noexcept;

  Var var_;
  TapeNode* tape_ = nullptr;
};

}  // namespace tracejit::ad

#endif  // AD_TAPE_VALUE_H_

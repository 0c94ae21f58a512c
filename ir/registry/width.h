// Tells a recording of a trace what that trace depends on besides the contents of its inputs.
//
// A recording serves other widths only if nothing was derived from them. So by default, reading a
// width as a number, or making an array of a given size, pins that width. Code that treats all
// widths above 1 alike says so with Var::free_width() and Extent::Free().

#ifndef IR_REGISTRY_WIDTH_H_
#define IR_REGISTRY_WIDTH_H_

#include <cstdint>

#include "ir/base/trace_state.h"

namespace tracejit {

class Var;

class TraceObserver {
 public:
  // The trace holds only while the arrays of this width keep it, and no others take it.
  virtual void OnPin(uint32_t width) = 0;
  // A kData or kArgument was made from contents that the tracing program supplied.
  virtual void OnConstant(const Var& var) = 0;

 protected:
  ~TraceObserver() = default;
};

inline uint32_t PinWidth(uint32_t width) {
  if (width > 1 && trace_state.observer != nullptr) [[unlikely]] {
    trace_state.observer->OnPin(width);
  }
  return width;
}

// The width of an array that is to be made.
class Extent {
 public:
  Extent(uint32_t count) : count_(PinWidth(count)) {}  // NOLINT(google-explicit-constructor)

  // `count` is the width of some array, and the new one is to follow it.
  static Extent Free(uint32_t count) {
    Extent width(1);
    width.count_ = count;
    return width;
  }

  uint32_t count() const { return count_; }

 private:
  uint32_t count_;
};

}  // namespace tracejit

#endif  // IR_REGISTRY_WIDTH_H_

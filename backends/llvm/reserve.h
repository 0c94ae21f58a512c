// Memory for LLVM to fall back on.
//
// LLVM is built without clean-up code, so an exception out of a failed allocation leaves its locks
// held and its objects half made. The linker therefore sends this library's calls of malloc and its
// kin here. What the system refuses to a thread that has a Reserve comes from a fixed area instead,
// which lasts until the work reaches a point where it can be given up.

#ifndef BACKENDS_LLVM_RESERVE_H_
#define BACKENDS_LLVM_RESERVE_H_

#include <new>

namespace tracejit::codegen {

// Unlike any other std::bad_alloc, it leaves LLVM's objects fit to be destroyed.
struct ShortOfMemory : std::bad_alloc {};

// Opens the area to this thread. Reserves may nest, and blocks may outlive them.
class Reserve {
 public:
  Reserve() noexcept;
  ~Reserve();
  Reserve(const Reserve&) = delete;
  Reserve& operator=(const Reserve&) = delete;

  // Whether this thread has drawn on the area, or found most of it taken.
  static bool is_short();
  // Throws ShortOfMemory if so. No frame of LLVM's may be on the stack.
  static void Check();
};

}  // namespace tracejit::codegen

#endif  // BACKENDS_LLVM_RESERVE_H_

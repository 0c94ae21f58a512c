// Keeps threads out of LLVM while the process forks or exits.
//
// A child must not inherit a lock that a compiling thread holds, and a compiling thread must not
// see LLVM's static objects destroyed. So all use of LLVM happens inside a ForkGuard, and fork()
// and exit() wait until every other thread has left its own or paused in it.

#ifndef BACKENDS_LLVM_FORK_GUARD_H_
#define BACKENDS_LLVM_FORK_GUARD_H_

#include <cstdint>

namespace tracejit::codegen {

class ForkGuard {
 public:
  // Waits for a fork to end. Once another thread is exiting, it never returns. Guards may nest.
  ForkGuard();
  ~ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;

  // Lets a waiting fork or exit go ahead. Long work calls it, inside a ForkGuard and with no lock
  // held.
  static void Pause();

  // Whether the process has begun to exit.
  static bool exiting();

  // Never zero, and different in a forked child: work that was claimed under another number
  // belongs to a thread that does not exist here.
  static uint32_t generation();
};

}  // namespace tracejit::codegen

#endif  // BACKENDS_LLVM_FORK_GUARD_H_

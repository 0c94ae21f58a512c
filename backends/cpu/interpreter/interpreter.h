// Runs a kernel without compiling it: each instruction is a vector loop over a block of lanes.

#ifndef BACKENDS_CPU_INTERPRETER_INTERPRETER_H_
#define BACKENDS_CPU_INTERPRETER_INTERPRETER_H_

#include <cstddef>
#include <memory>

#include "backends/cpu/kernel_call.h"
#include "backends/cpu/simd/instruction_set.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

namespace interpreter {
struct Bytecode;
}  // namespace interpreter

// Immutable, so any number of threads may run it at once. It gives the bits of compiled code.
class Interpreter {
 public:
  // Takes time linear in the size of `kernel`, which must be valid and is not needed afterwards.
  explicit Interpreter(const Kernel& kernel, InstructionSet instructions = HostInstructionSet());
  ~Interpreter();

  // What KernelCall::scratch must hold.
  size_t scratch_bytes() const;

  // Returns false if `call.should_abandon` cut it short. The calling thread must have the default
  // floating-point environment. The prologue runs once a call, so calls should be long.
  bool Run(const KernelCall& call) const noexcept;

 private:
  std::unique_ptr<const interpreter::Bytecode> bytecode_;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_INTERPRETER_INTERPRETER_H_

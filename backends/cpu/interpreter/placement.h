// Decides where each value of a kernel lives and for how long, so that few need a copy.

#ifndef BACKENDS_CPU_INTERPRETER_PLACEMENT_H_
#define BACKENDS_CPU_INTERPRETER_PLACEMENT_H_

#include <cstdint>
#include <vector>

#include "ir/kernel/kernel.h"

namespace tracejit::cpu::interpreter {

struct Placement {
  enum class Kind : uint8_t {
    kNone,      // Not a value, or in memory already: a literal, a load, a parameter, kValid.
    kRegister,  // A register of its own. Variables have one too.
    kAlias,     // Wherever its first operand is.
    kVariable,  // Computed straight into the variable `home`, to which it is later assigned.
    kOutput,    // Computed straight into the buffer slot `home`, where it is later stored.
  };

  Kind kind = Kind::kNone;
  uint32_t home = 0;
  // The last instruction that needs it, through an alias too. A value that a loop reads from
  // outside is needed until the loop's end, and the body is such a loop for the values of the
  // prologue.
  ValueId last_use = 0;
};

// One for each instruction.
std::vector<Placement> PlaceValues(const Kernel& kernel);

}  // namespace tracejit::cpu::interpreter

#endif  // BACKENDS_CPU_INTERPRETER_PLACEMENT_H_

// Turns a module into machine code, and LLVM's failures into exceptions.

#ifndef BACKENDS_LLVM_COMPILER_H_
#define BACKENDS_LLVM_COMPILER_H_

#include <cstdint>
#include <functional>
#include <string>

namespace llvm {
class Module;
}  // namespace llvm

namespace tracejit::codegen {

struct Machine {
  std::string triple;
  std::string processor;
  std::string features;
  // Without it code is several times slower, and ready several times sooner.
  bool optimize = true;

  bool operator==(const Machine&) const = default;
};

enum class Output : uint8_t {
  kListing,   // LLVM IR, verified and not yet optimised.
  kAssembly,  // For the machine.
  kObject,
};

// Lets `emit` fill an empty module, and translates that. The first call initialises LLVM. It may be
// called on any number of threads. Throws ErrorKind::kMemory, or an internal error.
std::string Compile(const Machine& machine, Output output,
                    const std::function<void(llvm::Module&)>& emit);

// Makes LLVM throw where it would end the process. Call it inside a ForkGuard, before any use of
// LLVM.
void InstallErrorHandlers();

// The version of LLVM, such as "22.1.0".
const char* LlvmVersion();

}  // namespace tracejit::codegen

#endif  // BACKENDS_LLVM_COMPILER_H_

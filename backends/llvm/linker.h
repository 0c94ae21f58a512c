// Loads object files into this process.

#ifndef BACKENDS_LLVM_LINKER_H_
#define BACKENDS_LLVM_LINKER_H_

#include <cstddef>
#include <string_view>

namespace llvm::orc {
class JITDylib;
}  // namespace llvm::orc

namespace tracejit::codegen {

// Executable memory, which is returned to the system on destruction. Any thread may do either.
class LinkedCode {
 public:
  // The object may call the routines that LLVM substitutes for missing instructions, and nothing
  // else. Throws if it is malformed, does not define `symbol`, or finds no memory. `label` is a
  // word that names the code for `perf`.
  LinkedCode(std::string_view object, std::string_view symbol, std::string_view label = "code");
  ~LinkedCode();
  LinkedCode(const LinkedCode&) = delete;
  LinkedCode& operator=(const LinkedCode&) = delete;

  // The address of `symbol`.
  void* entry() const { return entry_; }

  // The size of all objects that are loaded.
  static size_t live_bytes();

 private:
  llvm::orc::JITDylib* library_ = nullptr;
  void* entry_ = nullptr;
  size_t size_;
};

}  // namespace tracejit::codegen

#endif  // BACKENDS_LLVM_LINKER_H_

// Loads object files into this process.

#ifndef BACKENDS_LLVM_LINKER_H_
#define BACKENDS_LLVM_LINKER_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace llvm::orc {
class JITDylib;
}  // namespace llvm::orc

namespace tracejit::codegen {

// Executable memory, which is returned to the system on destruction. Any thread may do either.
class LinkedCode {
 public:
  // Functions of this process, by the names that code has for them.
  using Imports = std::vector<std::pair<const char*, void*>>;

  // The objects may call each other, `imports`, and the routines that LLVM substitutes for missing
  // instructions. Throws if one is malformed, none defines `symbol`, or there is no memory.
  // `label` is a word that names the code for `perf`.
  LinkedCode(const std::vector<std::string>& objects, std::string_view symbol,
             std::string_view label = "code", const Imports& imports = {});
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
  size_t size_ = 0;
};

}  // namespace tracejit::codegen

#endif  // BACKENDS_LLVM_LINKER_H_

// A kernel as machine code for this process.

#ifndef BACKENDS_CPU_COMPILER_COMPILED_KERNEL_H_
#define BACKENDS_CPU_COMPILER_COMPILED_KERNEL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "backends/cpu/compiler/host_module.h"
#include "backends/cpu/compiler/layout.h"
#include "backends/cpu/kernel_call.h"
#include "backends/disk_cache/disk_cache.h"
#include "backends/llvm/linker.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// What a launch is to give to calls: see Engine.
struct CodeNeeds {
  size_t scratch_bytes = 0;
  uint32_t group_lanes = 0;
};

// Immutable, so any number of threads may run it at once. Its code is freed with it.
class CompiledKernel {
 public:
  // Compiles a valid kernel on up to `threads`, and offers the result to `cache` if there is one.
  static std::unique_ptr<CompiledKernel> Compile(const Kernel& kernel, CodeOptions options,
                                                 DiskCache* cache = nullptr, int threads = 1);
  // Null unless `cache` has the code. It is the last that was offered, thorough or not.
  static std::unique_ptr<CompiledKernel> Find(const Kernel& kernel, CodeOptions options,
                                              DiskCache& cache);

  // The LLVM IR that Compile() starts from.
  static std::string Listing(const Kernel& kernel, CodeOptions options);

  CodeNeeds needs() const { return needs_; }
  // Whether a thorough compile would make no faster code.
  bool is_best() const { return is_best_; }
  // Where the code came from, and how long that took.
  const LaunchReport& origin() const { return origin_; }

  // `call.ordered` must be as in the options, and the calling thread must have the default
  // floating-point environment. Element 0 of every buffer must be readable, even of an empty one.
  // With `streaming`, kStore may bypass the cache, and its buffers must be aligned to 64.
  void Run(const KernelCall& call, bool streaming = false) const noexcept {
    reinterpret_cast<KernelEntry*>(code_.entry())(&call, streaming ? 1 : 0);
  }

 private:
  CompiledKernel(const Kernel& kernel, const std::vector<std::string>& objects,
                 const CodeLayout& layout);

  codegen::LinkedCode code_;
  CodeNeeds needs_;
  bool is_best_;
  LaunchReport origin_;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_COMPILED_KERNEL_H_

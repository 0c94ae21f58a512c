// A kernel's machine code, which is built when it is first wanted, and perhaps once more,
// thoroughly.

#ifndef BACKENDS_CPU_LAZY_CODE_H_
#define BACKENDS_CPU_LAZY_CODE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "backends/backend.h"
#include "backends/cpu/compiler/compiled_kernel.h"
#include "backends/cpu/threads/thread_pool.h"
#include "backends/disk_cache/disk_cache.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// Any thread may call any method. It has no lock, so a forked child can finish what its parent
// began. Methods add the time that they spent compiling to `report`.
class LazyCode : public std::enable_shared_from_this<LazyCode> {
 public:
  // `cache` may be null. Building takes up to as many threads as `pool` has.
  LazyCode(std::shared_ptr<const Kernel> kernel, CodeOptions options, DiskCache* cache,
           const ThreadPool& pool)
      : kernel_(std::move(kernel)), options_(options), cache_(cache), pool_(pool) {}

  // The best code so far, or null. It lasts as long as this object.
  const CompiledKernel* get() const { return ready_.load(std::memory_order_acquire); }
  // Whether an attempt to build it has thrown.
  bool failed() const { return failed_.load(std::memory_order_relaxed); }
  CodeOptions options() const { return options_; }

  // Builds it, or waits for the thread that does. Throws what compiling throws.
  const CompiledKernel& Build(LaunchReport& report);
  // Builds it unless another thread is at it, or an attempt has failed.
  void TryBuild(LaunchReport& report) noexcept;
  // The same in the background, if this object still exists by then. If there is code already, it
  // builds the thorough code instead. Unless it is urgent, half of the cores stay with the program.
  void BuildInBackground(bool is_urgent) noexcept;
  // Looks in the disk cache, the first time.
  void TryLoad(LaunchReport& report) noexcept;

 private:
  enum class Goal : uint8_t { kLoad, kBuild, kImprove };

  // Returns false if another thread is at it.
  bool Attempt(Goal goal, int threads, LaunchReport& report);
  void TryAttempt(Goal goal, int threads, LaunchReport& report) noexcept;

  std::shared_ptr<const Kernel> kernel_;
  CodeOptions options_;
  DiskCache* cache_;
  const ThreadPool& pool_;
  std::unique_ptr<CompiledKernel> code_;
  std::unique_ptr<CompiledKernel> improved_code_;
  std::atomic<const CompiledKernel*> ready_ = nullptr;
  // Each is ForkGuard::generation() while it holds.
  std::atomic<uint32_t> claimed_ = 0;
  std::atomic<uint32_t> queued_ = 0;
  std::atomic<bool> searched_ = false;
  std::atomic<bool> failed_ = false;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_LAZY_CODE_H_

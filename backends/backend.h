// What the runtime needs from a device. Every method may be called from several threads at once.

#ifndef BACKENDS_BACKEND_H_
#define BACKENDS_BACKEND_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/types/span.h"
#include "ir/base/buffer.h"
#include "ir/base/ref.h"
#include "ir/base/routine.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"

namespace tracejit {

// Gives a scatter's target its first contents, as part of the launch that writes it.
struct BufferSetup {
  Buffer* target = nullptr;
  const Buffer* source = nullptr;  // Copied if there is one.
  Type type = Type::kBool;         // Otherwise the target is filled with `fill`.
  Bits fill = 0;
};

// Which of the CPU's two ways of running a kernel to use. They give the same bits.
enum class Tier : uint8_t { kAuto, kInterpreter, kCompiled };

// A site's entry in Launch::faults before the launch, and after it if nothing was reported.
inline constexpr uint64_t kNoFault = ~uint64_t{0};

// Receives what a kernel's kMark instructions measure.
class Probe;

struct Launch {
  uint32_t width = 0;  // If zero, the setups still run and reductions give their identity.
  absl::Span<Buffer* const> buffers;
  absl::Span<const Bits> arguments;
  absl::Span<const BufferSetup> setups;
  absl::Span<uint64_t> faults;  // For each site: receives an index that kReport recorded.
  Tier tier = Tier::kAuto;
  bool deterministic = false;  // Scatters and atomics give the same bits on every run.
  // Loops end early once this is non-zero. Never null.
  const std::atomic<uint8_t>* interrupt = nullptr;
  Probe* probe = nullptr;  // For a kernel that has a kMark.
};

struct LaunchReport {
  bool interpreted = false;
  bool from_disk = false;  // The code came from the disk cache.
  double codegen_ms = 0;   // Spent in this launch on emitting code, and on compiling it.
  double compile_ms = 0;
};

// A kernel that is ready to launch. It compiles when it sees fit.
class Executable {
 public:
  virtual ~Executable() = default;

  // If this throws anything but an interrupt, no buffer has been written.
  virtual LaunchReport Run(const Launch& launch) = 0;

  // The kernel in the language that the backend compiles.
  virtual std::string Source() const = 0;
};

// The arrays of one matrix product.
struct ProductCall {
  std::array<const Buffer*, 2> inputs = {};
  Buffer* output = nullptr;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // Uninitialised memory for `count` elements and their padding. Throws ErrorKind::kMemory.
  virtual Ref<Buffer> Allocate(Type type, size_t count) = 0;
  // Returns to the system the memory that is kept for reuse.
  virtual void TrimMemory() = 0;

  struct MemoryUse {
    size_t buffers = 0;
    size_t live_bytes = 0;
    size_t cached_bytes = 0;
    size_t code_bytes = 0;
  };
  virtual MemoryUse memory_use() const = 0;

  // Whether the host can use Buffer::data() directly.
  virtual bool is_host() const = 0;
  // Offsets and sizes are in bytes. The host's memory is free for other use on return.
  virtual void Upload(Buffer& target, size_t offset, const void* source, size_t size) = 0;
  virtual void Download(void* target, const Buffer& source, size_t offset, size_t size) = 0;
  virtual void Initialize(const BufferSetup& setup) = 0;

  // Cheap: compiles nothing yet.
  virtual std::shared_ptr<Executable> Load(std::shared_ptr<const Kernel> kernel) = 0;
  virtual void Run(const Routine& routine, absl::Span<const Buffer* const> inputs,
                   Buffer& output) = 0;
  // Products of one shape, none of which reads another's output. They may share a launch.
  virtual void RunProducts(const Routine& routine, absl::Span<const ProductCall> calls) {
    for (const ProductCall& call : calls) Run(routine, call.inputs, *call.output);
  }

  // Waits for all work that has been launched.
  virtual void Synchronize() = 0;

  // Between these two, which nest, the backend may hold back this thread's launches to submit them
  // together. EndBatch throws if one of those failed. See backends/batch.h.
  virtual void BeginBatch() {}
  virtual void EndBatch() {}

  // The scratch memory, in bytes, that a lane may use for checkpoints without harm to speed.
  virtual size_t scratch_budget() const = 0;
};

}  // namespace tracejit

#endif  // BACKENDS_BACKEND_H_

// The calling convention that the interpreter and compiled code both implement.
//
// The order of a reduction is fixed here, so that its bits depend on neither the tier, the host nor
// the number of threads. With `+` for its op, and the running value always on the left:
//  1. Lanes are cut into chunks of ChunkLanes(kernel).
//  2. A chunk has kAccumulators accumulators, which start as the op's Identity(). In the order of
//     lanes, a[lane % 16] = a[lane % 16] + value.
//  3. For step = 8, 4, 2, 1 and every i < step, a[i] = a[i] + a[i + step]. a[0] is the chunk's
//     partial. The partial of a `scalar` kernel is Identity() + value.
//  4. The launcher combines the partials: for step = 1, 2, 4, ... and every multiple i of 2 * step,
//     p[i] = p[i] + p[i + step] if there is such a partial.

#ifndef BACKENDS_CPU_KERNEL_CALL_H_
#define BACKENDS_CPU_KERNEL_CALL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "ir/base/op.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

inline constexpr uint32_t kAccumulators = 16;

// The size of a packet when KernelCall::ordered is set.
inline constexpr uint32_t kOrderedPacket = 16;

// A power of two, and a multiple of Buffer::kPadding. Threads share out whole chunks, so those of a
// heavy kernel are short. It reads the whole kernel, so keep the result.
inline uint32_t ChunkLanes(const Kernel& kernel) {
  // In arithmetic instructions of one lane. They affect the bits of reductions, so unlike the
  // estimates of kernel_profile.h they are the same on every host.
  constexpr double kHeavyKernel = 1000;
  constexpr double kIndexedAccess = 40;
  // Ending a chunk's reduction takes about a twentieth of the time of this many, for 64 lanes.
  constexpr double kHidesReduction = 500;

  if (Contains(kernel, Op::kRepeat) || Contains(kernel, Op::kExternal)) return 64;
  std::vector<double> functions;
  const auto work_of = [&functions](const Kernel& body) {
    double work = 0;
    for (const Instruction& in : body.code) {
      if (in.op == Op::kCall) work += functions[body.calls[in.imm].function];
      if (IsProduct(in.op)) work += kHeavyKernel;
      if (in.op == Op::kReduce) work -= kHidesReduction;
      if (in.uniform || in.op == Op::kSplat || in.op == Op::kMark) continue;
      const bool indexed = in.op == Op::kGather || in.op == Op::kScatter || in.op == Op::kAtomic;
      work += indexed ? kIndexedAccess : 1;
    }
    return work;
  };
  functions.reserve(kernel.functions.size());
  for (const Kernel& function : kernel.functions) functions.push_back(work_of(function));
  return work_of(kernel) >= kHeavyKernel ? 64 : 1024;
}

// Sees a sample of one thread's scatter-adds to one buffer, and may change the elements that they
// wrote (backends/cpu/blocked_sum.h).
//
// After each vector of terms, code takes its Charge() from `countdown`, and calls `take` if that is
// then negative. Terms that were first combined with each other count as a vector of one lane, and
// such a vector counts only if it is active.
struct TermSampler {
  static constexpr uint32_t kLanes = kOrderedPacket;

  static constexpr bool Watches(ReduceOp op, Type type) {
    return op == ReduceOp::kAdd && (type == Type::kFloat32 || type == Type::kFloat64);
  }
  // For a vector of 1, kLanes / 2 or kLanes lanes.
  static constexpr int32_t Charge(uint32_t lanes) { return lanes == 1 ? kLanes : lanes; }

  int32_t countdown;
  // `mask` has a bit for each active lane.
  void (*take)(TermSampler* sampler, void* elements, const uint32_t* indices, const void* values,
               uint32_t mask, uint32_t lanes) noexcept;
};

// Takes one thread's combining scatters to a buffer that other threads write too, and sees to their
// accuracy (backends/cpu/scatter/shared_target.h). Code passes it each vector of terms in place of
// updating the elements. In an ordered call that includes the vectors without an active lane, and
// the halves of a packet follow one another.
struct ScatterSink {
  // `op` is a ReduceOp. `mask` has a bit for each active lane of the vector's 1, 8 or 16.
  void (*take)(ScatterSink* sink, uint32_t op, const uint32_t* indices, const void* values,
               uint32_t mask, uint32_t lanes) noexcept;
};

// One thread's run over whole chunks of a launch. A call never throws. Only in a ScatterSink may it
// wait for another, which is then running.
struct KernelCall {
  // Runs the lanes [begin, end), which are not empty, in rising order of packets. `begin` starts a
  // chunk, and `end` ends one or is the launch's width, so kValid is `lane < end`. Packets may
  // load and store up to `end` rounded up to Buffer::kPadding.
  uint32_t begin = 0;
  uint32_t end = 0;

  // For each buffer slot, the address of element 0, aligned to the element only. A kReduce slot is
  // not to be touched.
  void* const* buffers = nullptr;
  // The same, for varying kLoad alone. It differs where a padded copy stands in for the last chunk
  // of a borrowed buffer, and is then good only for the lanes of this call.
  void* const* lane_buffers = nullptr;
  // For each buffer slot, non-zero if other threads write it at the same time: a combining
  // kScatter must then go to the sink, and a kAtomic be a (relaxed) atomic operation.
  const uint8_t* shared = nullptr;
  // For each buffer slot, this thread's sink if the buffer is shared, and otherwise anything.
  ScatterSink* const* sinks = nullptr;
  // For each buffer slot that has a kScatter which TermSampler::Watches(), this thread's sampler.
  // That of a shared buffer ignores its samples. The interpreter also runs without the table.
  TermSampler* const* samplers = nullptr;
  const Bits* arguments = nullptr;

  // Receives the partial of the call's c-th chunk for the r-th of the kernel's R kReduce buffers,
  // counted in the order of slots, at [c * R + r].
  Bits* partials = nullptr;
  // For each site; all threads share it. See RecordFault().
  uint64_t* faults = nullptr;
  // This thread's own memory, of the size that the tier asked for: uninitialised, aligned to 64.
  std::byte* scratch = nullptr;
  // Once it is non-zero, every kBreakUnless leaves its loop, if not at once then soon.
  const std::atomic<uint8_t>* interrupt = nullptr;
  // For a kernel that has a kMark: this thread's row of words (backends/probe.h).
  uint64_t* marks = nullptr;

  // Packets are exactly kOrderedPacket lanes, which fixes the order of all scatters and atomics.
  bool ordered = false;

  // For the interpreter only, and may be null. Loops call it about every 100 microseconds, and if
  // it gives true, the call returns at once and reports that it is unfinished. This is how a long
  // loop moves to compiled code.
  bool (*should_abandon)(void* context) = nullptr;
  void* context = nullptr;
};

// What kReport does for each of its lanes. A site keeps its lowest index, whoever came first.
inline void RecordFault(uint64_t& site, uint64_t index) {
  std::atomic_ref<uint64_t> lowest(site);
  uint64_t seen = lowest.load(std::memory_order_relaxed);
  while (index < seen && !lowest.compare_exchange_weak(seen, index, std::memory_order_relaxed)) {
  }
}

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_KERNEL_CALL_H_

#include "backends/cpu/interpreter/scalar_handlers.h"

#include <emmintrin.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "backends/cpu/interpreter/bytecode.h"
#include "backends/cpu/kernel_call.h"
#include "backends/cpu/scatter/combine_atomically.h"
#include "backends/cpu/simd/combine.h"
#include "backends/probe.h"
#include "ir/base/external.h"
#include "ir/base/half.h"
#include "ir/base/op.h"
#include "ir/base/primitives.h"
#include "ir/base/type.h"

namespace tracejit::cpu::interpreter {
namespace {

using primitives::Dispatch;
using primitives::Unsigned;

constexpr uint32_t kAllLanes = (1 << kTile) - 1;
constexpr auto kRelaxed = std::memory_order_relaxed;

// About 100 microseconds.
constexpr int64_t kCyclesBetweenPolls = 300'000;
constexpr int64_t kCyclesToDispatch = 6;

// A bit for each lane of the tile that the command is to access memory for.
uint32_t ActiveLanes(bool uniform, const Cursor<uint8_t>& mask) {
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(mask.tile));
  const uint32_t off = _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128()));
  return ~off & (uniform ? 1 : kAllLanes);
}

template <typename Body>
[[gnu::always_inline]] inline void ForEachLane(uint32_t lanes, Body body) {
  for (; lanes != 0; lanes &= lanes - 1) body(std::countr_zero(lanes));
}

// The same, with a faster path for a full tile.
template <typename Body>
[[gnu::always_inline]] inline void ForEachLaneUnrolled(uint32_t lanes, Body body) {
  if (lanes != kAllLanes) return ForEachLane(lanes, body);
#pragma GCC unroll 16
  for (uint32_t i = 0; i < kTile; ++i) body(i);
}

// Whether a tile's indices rise in steps of `stride`.
bool IsProgression(const uint32_t* index, uint32_t stride) {
  uint32_t difference = 0;
#pragma omp simd reduction(| : difference)
  for (uint32_t i = 0; i < kTile; ++i) difference |= index[i] ^ (index[0] + i * stride);
  return difference == 0;
}

// Lanes may race with those of other threads, so single elements are accessed as atomics. Relaxed
// loads and stores cost no more than plain ones.
template <typename T>
T Read(T& element) {
  return std::atomic_ref<T>(element).load(kRelaxed);
}

template <typename T>
void Write(T& element, T value) {
  std::atomic_ref<T>(element).store(value, kRelaxed);
}

// Combines `value` into `element`, and returns what that held before.
template <ReduceOp op, bool kShared, typename T>
[[gnu::always_inline]] inline T Update(T& element, T value) {
  if constexpr (kShared) {
    return CombineAtomically<op>(element, value);
  } else {
    const T old = element;
    element = Combine<op>(old, value);
    return old;
  }
}

template <ReduceOp op, typename T>
T Update(T& element, T value, bool shared) {
  return shared ? Update<op, true>(element, value) : Update<op, false>(element, value);
}

// Completes a result of which only the first lane has been written, if it is uniform.
template <typename T>
const Command* Finish(const Command* command, const Frame& frame) {
  if (command->uniform) {
    T* tile = frame.Open<T>(command->out).tile;
    std::fill_n(tile, kTile, T{tile[0]});
  }
  return command + 1;
}

template <typename T>
const Command* Gather(const Command* command, Frame& frame) {
  T* source = frame.Elements<T>(command);
  auto out = frame.Open<T>(command->out);
  auto index = frame.Open<uint32_t>(command->in[0]);
  auto mask = frame.Open<uint8_t>(command->in[1]);
  const bool uniform = command->uniform;
  const bool structured = command->structured;
  const auto body = [&] {
    const uint32_t lanes = ActiveLanes(uniform, mask);
    if (lanes != kAllLanes) {
      std::memset(out.tile, 0, kTile * sizeof(T));
    } else if (structured && IsProgression(index.tile, 1)) {
      std::memcpy(out.tile, source + index[0], kTile * sizeof(T));
      return;
    } else if (structured && IsProgression(index.tile, 0)) {
      std::fill_n(out.tile, kTile, Read(source[index[0]]));
      return;
    }
    ForEachLaneUnrolled(lanes, [&](size_t i) { out[i] = Read(source[index[i]]); });
  };
  frame.ForEachTile(command, body, out, index, mask);
  return Finish<T>(command, frame);
}

// The sampler of a scatter's terms, or null.
template <ReduceOp op, typename T>
[[gnu::always_inline]] inline TermSampler* SamplerOf(const Command* command, const Frame& frame) {
  if (op != ReduceOp::kAdd || !std::is_floating_point_v<T> || frame.call.samplers == nullptr) {
    return nullptr;
  }
  return frame.call.samplers[frame.row[command->imm]];
}

[[gnu::always_inline]] inline void Sample(TermSampler* sampler, void* elements,
                                          const uint32_t* indices, const void* values,
                                          uint32_t mask, uint32_t lanes) {
  if (sampler == nullptr || (lanes == 1 && mask == 0)) return;
  sampler->countdown -= TermSampler::Charge(lanes);
  if (sampler->countdown < 0) sampler->take(sampler, elements, indices, values, mask, lanes);
}

template <ReduceOp op, bool kShared, typename T>
void ScatterLanes(const Command* command, const Frame& frame) {
  T* target = frame.Elements<T>(command);
  auto value = frame.Open<T>(command->in[0]);
  auto index = frame.Open<uint32_t>(command->in[1]);
  auto mask = frame.Open<uint8_t>(command->in[2]);
  const bool uniform = command->uniform;
  const bool structured = command->structured;
  TermSampler* sampler = SamplerOf<op, T>(command, frame);
  const auto body = [&] {
    const uint32_t lanes = ActiveLanes(uniform, mask);
    const auto update = [&](size_t i) { Update<op, kShared>(target[index[i]], value[i]); };
    if constexpr (kShared) {
      static_assert(op == ReduceOp::kNone);
      ForEachLaneUnrolled(lanes, [&](size_t i) { Write(target[index[i]], value[i]); });
    } else if constexpr (op != ReduceOp::kNone && op != ReduceOp::kAdd) {
      ForEachLane(lanes, update);
    } else if (structured && lanes == kAllLanes && IsProgression(index.tile, 1)) {
      CombineLanes<op, kTile>(target + index[0], value.tile);
    } else {
      ForEachLaneUnrolled(lanes, update);
    }
    if constexpr (op == ReduceOp::kAdd && std::is_floating_point_v<T>) {
      Sample(sampler, target, index.tile, value.tile, lanes, uniform ? 1 : kTile);
    }
  };
  frame.ForEachTile(command, body, value, index, mask);
}

void Send(ScatterSink* sink, ReduceOp op, const uint32_t* indices, const void* values,
          uint32_t mask, uint32_t lanes) {
  sink->take(sink, static_cast<uint32_t>(op), indices, values, mask, lanes);
}

void ScatterToSink(const Command* command, const Frame& frame, ReduceOp op) {
  ScatterSink* sink = frame.SinkOf(command);
  auto value = frame.Open<std::byte>(command->in[0]);
  auto index = frame.Open<uint32_t>(command->in[1]);
  auto mask = frame.Open<uint8_t>(command->in[2]);
  const bool uniform = command->uniform;
  const auto body = [&] {
    Send(sink, op, index.tile, value.tile, ActiveLanes(uniform, mask), uniform ? 1 : kTile);
  };
  frame.ForEachTile(command, body, value, index, mask);
}

// Combines the block's values with each other first, and then into their one element.
template <ReduceOp op, typename T>
void ScatterToOne(const Command* command, const Frame& frame, bool shared) {
  auto value = frame.Open<T>(command->in[0]);
  auto mask = frame.Open<uint8_t>(command->in[2]);
  std::array<T, kTile> totals;
  // A sum starts at negative zero, which alone leaves every float as it is.
  constexpr bool kFloatSum = op == ReduceOp::kAdd && std::is_floating_point_v<T>;
  totals.fill(kFloatSum ? static_cast<T>(-0.0) : IdentityOf<op, T>());
  uint32_t seen = 0;
  const auto body = [&] {
    const uint32_t lanes = ActiveLanes(false, mask);
    seen |= lanes;
    if (lanes == kAllLanes) return CombineLanes<op, kTile>(totals.data(), value.tile);
    ForEachLane(lanes, [&](size_t i) { totals[i] = Combine<op>(totals[i], value[i]); });
  };
  frame.ForEachTile(command, body, value, mask);
  if (seen == 0) return;
  T* target = frame.Elements<T>(command);
  const uint32_t* index = frame.Open<uint32_t>(command->in[1]).tile;
  const T total = FoldLanes<op, kTile>(totals.data());
  if (shared) return Send(frame.SinkOf(command), op, index, &total, 1, 1);
  Update<op, false>(target[*index], total);
  Sample(SamplerOf<op, T>(command, frame), target, index, &total, 1, 1);
}

template <ReduceOp op, typename T>
const Command* Scatter(const Command* command, Frame& frame) {
  const bool shared = frame.IsShared(command);
  if constexpr (op != ReduceOp::kNone && !std::is_same_v<T, Half>) {
    if (command->in[1].is_uniform() && !command->uniform && !frame.call.ordered) {
      ScatterToOne<op, T>(command, frame, shared);
      return command + 1;
    }
  }
  if (!shared) {
    ScatterLanes<op, false, T>(command, frame);
  } else if constexpr (op == ReduceOp::kNone) {
    ScatterLanes<op, true, T>(command, frame);
  } else {
    ScatterToSink(command, frame, op);
  }
  return command + 1;
}

template <AtomicOp op, typename T>
const Command* Atomic(const Command* command, Frame& frame) {
  T* target = frame.Elements<T>(command);
  const bool shared = frame.IsShared(command);
  auto out = frame.Open<T>(command->out);
  auto value = frame.Open<T>(command->in[0]);
  auto index = frame.Open<uint32_t>(command->in[1]);
  auto mask = frame.Open<uint8_t>(command->in[2]);
  auto expected = frame.Open<T>(command[1].in[0]);
  const auto body = [&] {
    const uint32_t lanes = ActiveLanes(command->uniform, mask);
    std::fill_n(out.tile, kTile, T{});
    if constexpr (op == AtomicOp::kAdd && std::is_integral_v<T>) {
      // The lanes of a tile take their places from a shared counter in one go.
      if (index.stride == 0 && lanes != 0) {
        T total = 0;
        ForEachLane(lanes,
                    [&](size_t i) { out[i] = Update<ReduceOp::kAdd, false>(total, value[i]); });
        const T first = Update<ReduceOp::kAdd>(target[index[0]], total, shared);
        return ForEachLane(lanes, [&](size_t i) { out[i] += first; });
      }
    }
    ForEachLane(lanes, [&](size_t i) {
      T& element = target[index[i]];
      if constexpr (op == AtomicOp::kCompareExchange) {
        out[i] = expected[i];
        std::atomic_ref<T>(element).compare_exchange_strong(out[i], value[i], kRelaxed);
      } else {
        constexpr ReduceOp kOp = op == AtomicOp::kAdd ? ReduceOp::kAdd : ReduceOp::kNone;
        out[i] = Update<kOp>(element, value[i], shared);
      }
    });
  };
  frame.ForEachTile(command, body, out, value, index, mask, expected);
  return Finish<T>(command, frame) + 1;
}

// `value` is the result of a load, or what a store writes.
template <bool kIsStore, typename T>
const Command* AccessScratch(const Command* command, Frame& frame) {
  auto value = frame.Open<T>(kIsStore ? command->in[0] : command->out);
  auto index = frame.Open<uint32_t>(command->in[kIsStore ? 1 : 0]);
  auto mask = frame.Open<uint8_t>(command->in[kIsStore ? 2 : 1]);
  Cursor<T> first_row = {frame.ScratchArray<T>(command->imm), kTile * sizeof(T)};
  const size_t row_lanes = frame.bytecode.row_lanes;
  const auto body = [&] {
    if (!kIsStore) std::fill_n(value.tile, kTile, T{});
    ForEachLaneUnrolled(ActiveLanes(command->uniform, mask), [&](size_t i) {
      T& element = first_row[index[i] * row_lanes + i];
      (kIsStore ? element : value[i]) = kIsStore ? value[i] : element;
    });
  };
  frame.ForEachTile(command, body, value, index, mask, first_row);
  return kIsStore ? command + 1 : Finish<T>(command, frame);
}

constexpr auto kScatterHandlers = [] {
  std::array<std::array<Handler, kTypeCount>, kReduceOpCount> table = {};
  ForEachConstant<Type, kTypeCount>([&]<Type type>() {
    using T = primitives::Native<type>;
    ForEachConstant<ReduceOp, kReduceOpCount>([&]<ReduceOp op>() {
      Handler& entry = table[static_cast<size_t>(op)][static_cast<size_t>(type)];
      if constexpr (op == ReduceOp::kNone) entry = &Scatter<op, Unsigned<T>>;
      if constexpr (CanCombine(op, type)) entry = &Scatter<op, Combined<op, T>>;
    });
  });
  return table;
}();

bool Holds(const Command* command, const Frame& frame) {
  return frame.Open<uint8_t>(command->in[0])[0] != 0;
}

// Counts the work of `count` commands, and gives true if the KernelCall is to be abandoned.
bool Poll(Frame& frame, int64_t count) {
  frame.work_since_poll += count * (frame.tiles + kCyclesToDispatch);
  if (frame.work_since_poll < kCyclesBetweenPolls) return false;
  frame.work_since_poll = 0;
  const KernelCall& call = frame.call;
  frame.abandoned = call.should_abandon != nullptr && call.should_abandon(call.context);
  return frame.abandoned;
}

}  // namespace

Handler GatherHandler(Type type) {
  return Dispatch(type, []<typename T>(T) -> Handler { return &Gather<Unsigned<T>>; });
}

Handler ScatterHandler(ReduceOp op, Type type) {
  return kScatterHandlers[static_cast<size_t>(op)][static_cast<size_t>(type)];
}

Handler AtomicHandler(AtomicOp op, Type type) {
  return Dispatch(type, [op]<typename T>(T) -> Handler {
    using Addend = std::conditional_t<IsFloat(primitives::TypeOf<T>()), T, Unsigned<T>>;
    switch (op) {
      case AtomicOp::kAdd: return &Atomic<AtomicOp::kAdd, Addend>;
      case AtomicOp::kExchange: return &Atomic<AtomicOp::kExchange, Unsigned<T>>;
      default: return &Atomic<AtomicOp::kCompareExchange, Unsigned<T>>;
    }
  });
}

Handler ScratchLoadHandler(Type type) {
  return Dispatch(type,
                  []<typename T>(T) -> Handler { return &AccessScratch<false, Unsigned<T>>; });
}

Handler ScratchStoreHandler(Type type) {
  return Dispatch(type, []<typename T>(T) -> Handler { return &AccessScratch<true, Unsigned<T>>; });
}

const Command* Report(const Command* command, Frame& frame) {
  auto index = frame.Open<uint32_t>(command->in[0]);
  auto mask = frame.Open<uint8_t>(command->in[1]);
  const uint64_t size = frame.Open<uint32_t>(command->in[2])[0];
  uint64_t& site = frame.call.faults[frame.row[command->imm]];
  const auto record = [&](size_t i) { RecordFault(site, size << 32 | index[i]); };
  frame.ForEachTile(command, [&] { ForEachLane(ActiveLanes(false, mask), record); }, index, mask);
  return command + 1;
}

const Command* Mark(const Command* command, Frame& frame) {
  Write<uint64_t>(frame.call.marks[Probe::kSectionWord], command->imm);
  return command + 1;
}

const Command* MarkAndCount(const Command* command, Frame& frame) {
  auto mask = frame.Open<uint8_t>(command->in[0]);
  uint64_t active = 0;
  frame.ForEachTile(
      command, [&] { active += std::popcount(ActiveLanes(command->uniform, mask)); }, mask);
  frame.call.marks[Probe::LanesWord(command->imm)] += command->uniform ? 1 : frame.tiles * kTile;
  frame.call.marks[Probe::ActiveWord(command->imm)] += active;
  return Mark(command, frame);
}

const Command* JumpUnless(const Command* command, Frame& frame) {
  return Holds(command, frame) ? command + 1 : command + command->imm;
}

const Command* BreakUnless(const Command* command, Frame& frame) {
  return frame.call.interrupt->load(kRelaxed) == 0 ? JumpUnless(command, frame)
                                                   : command + command->imm;
}

const Command* Repeat(const Command* command, Frame& frame) {
  return Poll(frame, 1 - int64_t{command->imm}) ? nullptr : command + command->imm;
}

const Command* CallFunction(const Command* command, Frame& frame) {
  const Bytecode& bytecode = frame.bytecode;
  const Bytecode::Call& call = bytecode.calls[command->imm];
  if (Poll(frame, static_cast<int64_t>(call.length))) return nullptr;
  const uint32_t* row = frame.row;
  frame.row = bytecode.slot_table.data() + row[call.column];
  frame.Run(&bytecode.commands[call.start]);
  frame.row = row;
  return frame.abandoned ? nullptr : command + 1;
}

const Command* CallExternal(const Command* command, Frame& frame) {
  const auto* target = reinterpret_cast<const ExternalTarget*>(frame.Open<Bits>(command->in[0])[0]);
  target->run(target, frame.ScratchArray<uint32_t>(command->imm), frame.bytecode.row_lanes,
              command->uniform ? 1 : frame.tiles * kTile);
  return command + 1;
}

const Command* Stop(const Command*, Frame&) { return nullptr; }

}  // namespace tracejit::cpu::interpreter

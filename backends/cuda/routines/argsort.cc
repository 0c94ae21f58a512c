// Elements become unsigned keys. In a short line each counts the keys before it, and long lines get
// a radix sort, a byte at a time from the lowest.

#include "backends/cuda/routines/argsort.h"

#include <array>
#include <limits>

#include "absl/strings/str_cat.h"
#include "backends/cuda/routines/scan.h"
#include "ir/base/scalar.h"

namespace tracejit::cuda {
namespace {

using enum Type;

constexpr uint64_t kLongestShortLine = 256;
constexpr uint64_t kDigits = 256;
constexpr uint64_t kChunk = 2048;  // The keys of one warp.

Reg KeyOf(Reg value) {
  if (value.type == kBool) return value.As(kUInt8);
  const Reg bits = value.Bitcast(UnsignedLike(value.type));
  const uint64_t sign = uint64_t{1} << (8 * SizeOf(value.type) - 1);
  if (!IsFloat(value.type)) return IsSignedInt(value.type) ? bits ^ sign : bits;
  const Reg magnitude = bits & (sign - 1);
  const Bits infinity = FromDouble(value.type, std::numeric_limits<double>::infinity());
  // Both zeros get the same key.
  const Reg number = Select(bits < sign, magnitude + sign, bits.Like(sign) - magnitude);
  return Select(magnitude <= infinity, number, ~bits.Like(0));
}

// Where element `position` of a line is, in the shape (outer, length, inner).
Reg Place(Reg line, Reg position, Reg length, Reg inner) {
  return (line / inner * length + position) * inner + line % inner;
}

// Writes the keys, one whole line after another.
void EmitKeys(Gpu& gpu, Type type, bool reverse) {
  const auto [input, keys, count, length, inner] = gpu.Parameters<5>();
  const Reg i = gpu.GlobalThread();
  gpu.If(i < count, [&] {
    const Reg key = KeyOf(gpu.Input(type, input)[Place(i / length, i % length, length, inner)]);
    gpu.Global(key.type, keys).Store(i, reverse ? ~key : key);
  });
}

void EmitRanks(Gpu& gpu, Type type) {
  const auto [input, output, count, length, inner] = gpu.Parameters<5>();
  const Reg i = gpu.GlobalThread();
  gpu.If(i < count, [&] {
    const Memory keys = gpu.Input(type, input);
    const Reg own = keys[i];
    const Reg position = i % length;
    const Cell rank(gpu.Word(0));
    gpu.For(i - position, i - position + length, gpu.Word(1), [&](Reg j) {
      const Reg other = keys[j];
      rank.Set(*rank + ((other < own) | ((other == own) & (j < i))).As(kUInt64));
    });
    gpu.Global(kUInt32, output)
        .Store(Place(i / length, *rank, length, inner), position.As(kUInt32));
  });
}

// A warp walks its chunk with a counter for each digit, in a table of (line, digit, chunk). It
// either counts from zero and writes the table, or starts from the scanned table and moves keys.
void EmitRadixPass(Gpu& gpu, Type type, bool moves) {
  const auto [keys, positions, table, new_keys, new_positions, lines, length, inner, shift] =
      gpu.Parameters<9>();
  const Memory counters = gpu.Shared(kUInt32, kBlockSize / kWarpSize * kDigits);
  const Reg chunks = CeilDiv(length, kChunk);
  const Reg task = gpu.GlobalThread() / kWarpSize;
  gpu.If(task < lines * chunks, [&] {
    const Reg warp = gpu.WholeWarp();
    const Reg lane = gpu.Thread() % kWarpSize;
    const Reg line = task / chunks;
    const Reg chunk = task % chunks;
    const Reg first_counter = gpu.Thread() / kWarpSize * kDigits;
    const Memory counts = gpu.Global(kUInt32, table);
    const auto entry = [&](Reg digit) { return (line * kDigits + digit) * chunks + chunk; };
    gpu.For(lane, gpu.Word(kDigits), gpu.Word(kWarpSize), [&](Reg digit) {
      counters.Store(first_counter + digit, moves ? counts[entry(digit)] : gpu.UInt(0));
    });
    gpu.SyncWarp(warp);
    const Reg end = Min((chunk + 1) * kChunk, length);
    gpu.For(chunk * kChunk, end, gpu.Word(kWarpSize), [&](Reg first) {
      const Reg exists = first + lane < end;
      const Reg position = Min(first + lane, end - 1);
      const Reg key = gpu.Input(type, keys)[line * length + position];
      const Reg digit = (key.As(kUInt64) >> shift) % kDigits;
      const Reg peers = gpu.LanesWithSame(warp, digit.As(kUInt32)) & gpu.Ballot(warp, exists);
      const Reg earlier = Apply(Op::kPopcnt, {peers & gpu.LowerLanes()});
      const Reg counted = counters[first_counter + digit];
      gpu.SyncWarp(warp);
      gpu.If(exists & (earlier == 0),
             [&] { counters.Store(first_counter + digit, counted + Apply(Op::kPopcnt, {peers})); });
      gpu.SyncWarp(warp);
      if (!moves) return;
      gpu.If(exists, [&] {
        const Reg rank = (counted + earlier).As(kUInt64);
        const Reg origin = gpu.If(
            shift != 0, [&] { return gpu.Input(kUInt32, positions)[line * length + position]; },
            position.As(kUInt32));
        gpu.Global(type, new_keys).Store(line * length + rank, key);
        gpu.Global(kUInt32, new_positions).Store(Place(line, rank, length, inner), origin);
      });
    });
    if (moves) return;
    gpu.For(lane, gpu.Word(kDigits), gpu.Word(kWarpSize),
            [&](Reg digit) { counts.Store(entry(digit), counters[first_counter + digit]); });
  });
}

void RadixSort(DeviceState& state, const Lines& input, Ref<Buffer> first_keys, uint64_t output) {
  DeviceMemory& memory = state.memory();
  const Type type = UnsignedLike(input.type);
  const uint64_t lines = input.outer * input.inner;
  const uint64_t count = lines * input.length;
  const uint64_t chunks = CeilDiv(input.length, kChunk);
  const std::array keys = {std::move(first_keys), memory.Allocate(type, count)};
  const Ref<Buffer> spare = memory.Allocate(kUInt32, count);
  const Ref<Buffer> counts = memory.Allocate(kUInt32, lines * kDigits * chunks);
  const Ref<Buffer> offsets = memory.Allocate(kUInt32, lines * kDigits * chunks);
  const size_t passes = SizeOf(type);
  for (size_t pass = 0; pass < passes; ++pass) {
    // Positions alternate between two buffers, such that the last pass writes the output.
    const size_t left = passes - 1 - pass;
    const std::array positions = {output, AddressOf(*spare)};
    const auto run = [&](bool moves, const Buffer& table) {
      state.Launch(absl::StrCat(moves ? "radix move " : "radix count ", Name(type)),
                   AtLeastThreads(lines * chunks * kWarpSize),
                   {AddressOf(*keys[pass % 2]), positions[1 - left % 2], AddressOf(table),
                    AddressOf(*keys[1 - pass % 2]), positions[left % 2], lines, input.length,
                    left == 0 ? input.inner : 1, 8 * pass},
                   [&](Gpu& gpu) { EmitRadixPass(gpu, type, moves); });
    };
    run(/*moves=*/false, *counts);
    Scan(state, {.exclusive = true}, {AddressOf(*counts), kUInt32, lines, kDigits * chunks},
         AddressOf(*offsets));
    run(/*moves=*/true, *offsets);
  }
}

}  // namespace

void Argsort(DeviceState& state, Lines input, bool reverse, uint64_t output) {
  const Type type = UnsignedLike(input.type);
  const uint64_t count = input.outer * input.length * input.inner;
  const Ref<Buffer> keys = state.memory().Allocate(type, count);
  state.Launch(absl::StrCat("keys ", Name(input.type), reverse ? " reverse" : ""),
               AtLeastThreads(count),
               {input.address, AddressOf(*keys), count, input.length, input.inner},
               [&](Gpu& gpu) { EmitKeys(gpu, input.type, reverse); });
  if (input.length > kLongestShortLine) return RadixSort(state, input, keys, output);
  state.Launch(absl::StrCat("ranks ", Name(type)), AtLeastThreads(count),
               {AddressOf(*keys), output, count, input.length, input.inner},
               [&](Gpu& gpu) { EmitRanks(gpu, type); });
}

}  // namespace tracejit::cuda

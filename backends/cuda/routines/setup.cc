#include "backends/cuda/routines/setup.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace tracejit::cuda {
namespace {

using enum Type;

// A task is its target, its source or zero, its size in bytes, and eight bytes of its filling.
constexpr size_t kTaskWords = 4;
constexpr uint64_t kVectorBytes = 16;
constexpr uint64_t kMostRows = 65535;
constexpr uint64_t kMostBlocks = 8192;
// So many tasks are passed as parameters, in a few launches, which spares the upload of a table.
constexpr uint64_t kTasksInLaunch = 8;
constexpr uint64_t kMostPassedTasks = 4 * kTasksInLaunch;

void EmitTask(Gpu& gpu, const std::array<Reg, kTaskWords>& task) {
  const auto& [target, source, size, filling] = task;
  const Reg thread = gpu.GlobalThread();
  const Reg threads = gpu.ThreadCount();
  const Memory words = gpu.Global(kUInt64, target);
  gpu.If(source == 0, [&] {
    // The last vector may reach into the padding.
    gpu.For(thread, CeilDiv(size, kVectorBytes), threads,
            [&](Reg i) { words.StoreVector(i * 2, {filling, filling}); });
  });
  gpu.If(source != 0, [&] {
    const Reg vectors = Select(source % kVectorBytes == 0, size / kVectorBytes, gpu.Word(0));
    gpu.For(thread, vectors, threads, [&](Reg i) {
      words.StoreVector(i * 2, gpu.Input(kUInt64, source).LoadVector(i * 2, 2));
    });
    gpu.For(vectors * kVectorBytes + thread, size, threads,
            [&](Reg i) { gpu.Global(kUInt8, target).Store(i, gpu.Input(kUInt8, source)[i]); });
  });
}

void EmitFew(Gpu& gpu) {
  std::array<Reg, kTaskWords> task = gpu.Parameters<kTaskWords>();
  for (uint64_t row = 1; row < kTasksInLaunch; ++row) {
    const Reg is_own = gpu.BlockRow() == row;
    for (size_t i = 0; i < kTaskWords; ++i) {
      task[i] = Select(is_own, gpu.Parameter(row * kTaskWords + i), task[i]);
    }
  }
  EmitTask(gpu, task);
}

void EmitTable(Gpu& gpu) {
  const Memory table = gpu.Input(kUInt64, gpu.Parameter(0));
  std::array<Reg, kTaskWords> task;
  for (size_t i = 0; i < kTaskWords; ++i) task[i] = table[gpu.BlockRow() * kTaskWords + i];
  EmitTask(gpu, task);
}

uint64_t Repeat(Type type, Bits bits) {
  for (size_t size = SizeOf(type); size < sizeof(bits); size *= 2) bits |= bits << (8 * size);
  return bits;
}

}  // namespace

void RunSetups(DeviceState& state, absl::Span<const BufferSetup> setups) {
  std::vector<uint64_t> tasks;
  std::vector<const Buffer*> sources;
  uint64_t largest = 0;
  for (const BufferSetup& setup : setups) {
    const uint64_t size = setup.target->size();
    if (size == 0) continue;
    tasks.insert(tasks.end(),
                 {AddressOf(*setup.target), setup.source != nullptr ? AddressOf(*setup.source) : 0,
                  size, Repeat(setup.type, setup.fill)});
    sources.push_back(setup.source);
    largest = std::max(largest, size);
  }
  if (tasks.empty()) return;

  const LaunchScope scope(state.device());
  const uint64_t count = tasks.size() / kTaskWords;
  Grid grid = AtLeastThreads(std::min(CeilDiv(largest, kVectorBytes), kMostBlocks * kBlockSize));
  // In a batch, the driver's copy would cut the graph in two.
  if (count == 1 && sources[0] != nullptr && !Stream::InBatch()) {
    state.memory().Copy(tasks[0], tasks[1], tasks[2]);
  } else if (count == 1) {
    state.Launch("setup", grid, {tasks[0], tasks[1], tasks[2], tasks[3]},
                 [](Gpu& gpu) { EmitTask(gpu, gpu.Parameters<kTaskWords>()); });
  } else if (count <= kMostPassedTasks) {
    tasks.resize(CeilDiv(count, kTasksInLaunch) * kTasksInLaunch * kTaskWords);
    for (uint64_t first = 0; first < count; first += kTasksInLaunch) {
      grid.rows = std::min(count - first, kTasksInLaunch);
      state.Launch("few setups", grid, {&tasks[first * kTaskWords], kTasksInLaunch * kTaskWords},
                   EmitFew);
    }
  } else {
    // Most blocks of the smaller tasks have nothing to do, so many tasks get fewer each.
    grid.blocks = std::min<uint64_t>(grid.blocks, std::max<uint64_t>(kMostBlocks / count, 256));
    const Ref<Buffer> table = state.memory().UploadWords(tasks);
    for (uint64_t first = 0; first < count; first += kMostRows) {
      grid.rows = std::min(count - first, kMostRows);
      state.Launch("setups", grid, {AddressOf(*table) + first * kTaskWords * sizeof(uint64_t)},
                   EmitTable);
    }
  }
  state.memory().KeepBorrowed(sources);
}

}  // namespace tracejit::cuda

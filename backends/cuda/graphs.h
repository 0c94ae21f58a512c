// Submits a sequence of launches that keeps coming back as one CUDA graph.
//
// The problem: a replay of a frozen function, or a scan, makes many short launches, and the driver
// takes microseconds for each. Their addresses and arguments may differ from one run to the next.
//
// The method: graphs are found by the sequence of their functions, and only the nodes whose grid or
// parameters have changed are set again. Buffers tend to take turns, as in `x = f(x)`, so a
// sequence may have a few graphs. Stream capture would be shorter, but the legacy stream cannot be
// captured.

#ifndef BACKENDS_CUDA_GRAPHS_H_
#define BACKENDS_CUDA_GRAPHS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "backends/cuda/driver.h"

namespace tracejit::cuda {

struct KernelLaunch {
  CUfunction function = nullptr;
  uint32_t blocks = 1;
  uint32_t rows = 1;
  uint32_t threads = 1;
  absl::InlinedVector<uint64_t, 16> parameters;

  bool operator==(const KernelLaunch&) const = default;
};

CUresult LaunchAlone(const KernelLaunch& launch, CUstream stream);

// For one context, which must be current, and one thread at a time.
class GraphCache {
 public:
  GraphCache();
  ~GraphCache();

  // Runs `launches` one after another. It launches nothing, and gives false, if they are too new to
  // deserve a graph or if the driver cannot make one.
  bool Launch(absl::Span<const KernelLaunch> launches, CUstream stream) noexcept;

  // Must be called before `function` is unloaded.
  void Forget(CUfunction function);
  void Clear();

 private:
  class Graph;
  struct Entry {
    std::vector<std::unique_ptr<Graph>> graphs;
    uint64_t last_use = 0;
  };
  using Entries = absl::flat_hash_map<std::vector<CUfunction>, Entry>;

  // Null if the sequence is new.
  Entry* Find(absl::Span<const KernelLaunch> launches);
  void Erase(Entries::iterator entry);

  Entries entries_;
  size_t node_count_ = 0;  // Of the keys.
  uint64_t clock_ = 0;
};

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_GRAPHS_H_

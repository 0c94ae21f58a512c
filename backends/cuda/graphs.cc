#include "backends/cuda/graphs.h"

#include <algorithm>
#include <new>
#include <utility>

namespace tracejit::cuda {
namespace {

constexpr size_t kMostGraphsOfSequence = 4;
constexpr size_t kMostNodes = size_t{1} << 15;
// Setting so few nodes again is better than keeping another graph.
constexpr size_t kFewChanges = 2;

using Addresses = absl::InlinedVector<void*, 32>;

Addresses AddressesOf(const KernelLaunch& launch) {
  Addresses addresses;
  for (const uint64_t& parameter : launch.parameters) {
    addresses.push_back(const_cast<uint64_t*>(&parameter));
  }
  return addresses;
}

CUDA_KERNEL_NODE_PARAMS NodeOf(const KernelLaunch& launch, Addresses& addresses) {
  return {.func = launch.function,
          .gridDimX = launch.blocks,
          .gridDimY = launch.rows,
          .gridDimZ = 1,
          .blockDimX = launch.threads,
          .blockDimY = 1,
          .blockDimZ = 1,
          .kernelParams = addresses.data()};
}

}  // namespace

CUresult LaunchAlone(const KernelLaunch& launch, CUstream stream) {
  return GetDriver().cuLaunchKernel(launch.function, launch.blocks, launch.rows, 1, launch.threads,
                                    1, 1, /*sharedMemBytes=*/0, stream, AddressesOf(launch).data(),
                                    /*extra=*/nullptr);
}

// A chain of kernels. It may be changed or destroyed while it runs.
class GraphCache::Graph {
 public:
  Graph() = default;
  ~Graph() {
    // Nothing could be done about a failure.
    if (executable_ != nullptr) GetDriver().cuGraphExecDestroy(executable_);
    if (graph_ != nullptr) GetDriver().cuGraphDestroy(graph_);
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  bool Build(absl::Span<const KernelLaunch> launches) {
    const Driver& driver = GetDriver();
    launches_.assign(launches.begin(), launches.end());
    nodes_.resize(launches.size());
    if (driver.cuGraphCreate(&graph_, 0) != CUDA_SUCCESS) return false;
    for (size_t i = 0; i < launches.size(); ++i) {
      Addresses addresses = AddressesOf(launches[i]);
      const CUDA_KERNEL_NODE_PARAMS node = NodeOf(launches[i], addresses);
      if (driver.cuGraphAddKernelNode(&nodes_[i], graph_, i == 0 ? nullptr : &nodes_[i - 1],
                                      i == 0 ? 0 : 1, &node) != CUDA_SUCCESS) {
        return false;
      }
    }
    return driver.cuGraphInstantiateWithFlags(&executable_, graph_, 0) == CUDA_SUCCESS;
  }

  size_t CountChanges(absl::Span<const KernelLaunch> launches) const {
    size_t count = 0;
    for (size_t i = 0; i < launches.size(); ++i) count += launches[i] == launches_[i] ? 0 : 1;
    return count;
  }

  bool Launch(absl::Span<const KernelLaunch> launches, CUstream stream) {
    const Driver& driver = GetDriver();
    for (size_t i = 0; i < launches.size(); ++i) {
      if (launches[i] == launches_[i]) continue;
      KernelLaunch changed = launches[i];
      Addresses addresses = AddressesOf(changed);
      const CUDA_KERNEL_NODE_PARAMS node = NodeOf(changed, addresses);
      if (driver.cuGraphExecKernelNodeSetParams(executable_, nodes_[i], &node) != CUDA_SUCCESS) {
        return false;
      }
      launches_[i] = std::move(changed);
    }
    return driver.cuGraphLaunch(executable_, stream) == CUDA_SUCCESS;
  }

 private:
  CUgraph graph_ = nullptr;  // Its nodes name those of the executable.
  CUgraphExec executable_ = nullptr;
  std::vector<CUgraphNode> nodes_;
  std::vector<KernelLaunch> launches_;  // What the executable holds.
};

GraphCache::GraphCache() = default;
GraphCache::~GraphCache() = default;

GraphCache::Entry* GraphCache::Find(absl::Span<const KernelLaunch> launches) {
  std::vector<CUfunction> key;
  key.reserve(launches.size());
  for (const KernelLaunch& launch : launches) key.push_back(launch.function);
  if (const auto found = entries_.find(key); found != entries_.end()) {
    found->second.last_use = ++clock_;
    return &found->second;
  }
  while (!entries_.empty() && node_count_ + key.size() > kMostNodes) {
    Erase(std::min_element(entries_.begin(), entries_.end(), [](const auto& a, const auto& b) {
      return a.second.last_use < b.second.last_use;
    }));
  }
  entries_[std::move(key)].last_use = ++clock_;
  node_count_ += launches.size();
  return nullptr;
}

bool GraphCache::Launch(absl::Span<const KernelLaunch> launches, CUstream stream) noexcept try {
  if (launches.size() < 2 || !GetDriver().has_graphs) return false;
  Entry* entry = Find(launches);
  if (entry == nullptr) return false;

  Graph* closest = nullptr;
  size_t changes = launches.size() + 1;
  for (const std::unique_ptr<Graph>& graph : entry->graphs) {
    const size_t count = graph->CountChanges(launches);
    if (count >= changes) continue;
    closest = graph.get();
    changes = count;
  }
  if (changes > kFewChanges && entry->graphs.size() < kMostGraphsOfSequence) {
    auto graph = std::make_unique<Graph>();
    if (!graph->Build(launches)) return false;
    closest = entry->graphs.emplace_back(std::move(graph)).get();
  }
  return closest->Launch(launches, stream);
} catch (const std::bad_alloc&) {
  return false;
}

void GraphCache::Erase(Entries::iterator entry) {
  node_count_ -= entry->first.size();
  entries_.erase(entry);
}

void GraphCache::Forget(CUfunction function) {
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (std::ranges::find(entry->first, function) != entry->first.end()) Erase(entry);
  }
}

void GraphCache::Clear() {
  entries_.clear();
  node_count_ = 0;
}

}  // namespace tracejit::cuda

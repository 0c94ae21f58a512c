// Graphs of kernels.

#include <algorithm>
#include <span>
#include <vector>

#include "tests/cuda_driver/driver.h"
#include "tests/cuda_driver/launch.h"

namespace cuda_stand_in {
namespace {

size_t PositionOf(const Graph& graph, CUgraphNode handle) {
  const auto found = std::ranges::lower_bound(graph.nodes, handle, {}, &GraphNode::handle);
  Require(found != graph.nodes.end() && found->handle == handle, "the node is not in the graph");
  return found - graph.nodes.begin();
}

void SetKernel(Driver& driver, GraphNode& node, const CUDA_KERNEL_NODE_PARAMS& wanted) {
  RequireDriver(12000);
  Require(wanted.func != nullptr, "the stand-in lacks kernels without a context");
  node.launch = PrepareLaunch(CurrentKernel(driver, wanted.func),
                              {wanted.gridDimX, wanted.gridDimY, wanted.gridDimZ},
                              {wanted.blockDimX, wanted.blockDimY, wanted.blockDimZ},
                              wanted.sharedMemBytes, wanted.kernelParams, wanted.extra);
  node.function = wanted.func;
}

// Later nodes come as early as their dependencies allow, so that a missing one shows.
std::vector<size_t> OrderOf(const Graph& graph) {
  std::vector<size_t> depths;
  std::vector<size_t> order;
  for (const GraphNode& node : graph.nodes) {
    size_t depth = 0;
    for (const size_t earlier : node.dependencies) depth = std::max(depth, depths[earlier] + 1);
    order.push_back(graph.nodes.size() - 1 - depths.size());
    depths.push_back(depth);
  }
  std::ranges::stable_sort(order, {}, [&](size_t i) { return depths[i]; });
  return order;
}

}  // namespace

extern "C" {

CUresult cuGraphCreate(CUgraph* handle, unsigned flags) {
  return Enter(__func__, [&](Driver& driver) {
    Require(flags == 0, "the flags must be zero");
    Deref(handle) = driver.graphs.Add({});
  });
}

CUresult cuGraphDestroy(CUgraph handle) {
  return Enter(__func__, [&](Driver& driver) { driver.graphs.Remove(handle); });
}

CUresult cuGraphAddKernelNode(CUgraphNode* handle, CUgraph graph_handle,
                              const CUgraphNode* dependencies, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return Enter(__func__, [&](Driver& driver) {
    Graph& graph = driver.graphs.Get(graph_handle);
    Require(count == 0 || dependencies != nullptr, "the dependencies are null");
    GraphNode node = {reinterpret_cast<CUgraphNode>(NewHandleValue())};
    for (CUgraphNode earlier : std::span(dependencies, count)) {
      node.dependencies.push_back(PositionOf(graph, earlier));
    }
    SetKernel(driver, node, Deref(parameters));
    Deref(handle) = node.handle;
    graph.nodes.push_back(std::move(node));
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph,
                                     unsigned long long flags) {  // NOLINT(google-runtime-int)
  return Enter(__func__, [&](Driver& driver) {
    Require(flags == 0, "the stand-in lacks these flags");
    Deref(handle) = driver.executable_graphs.Add(
        {&driver.CurrentContext(), driver.graphs.Get(graph).nodes, graph});
  });
}

// Launches that are under way keep their parameters.
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return Enter(__func__, [&](Driver& driver) {
    Graph& graph = driver.executable_graphs.Get(handle);
    Require(driver.graphs.Find(graph.original) != nullptr, "the node's graph was destroyed");
    SetKernel(driver, graph.nodes[PositionOf(graph, node)], Deref(parameters));
  });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  return Enter(__func__, [&](Driver& driver) {
    const Graph& graph = driver.executable_graphs.Get(handle);
    Stream& stream = driver.StreamOf(stream_handle);
    Require(stream.context == graph.context, "the stream belongs to another context");
    for (const size_t i : OrderOf(graph)) {
      SubmitLaunch(driver, stream, graph.nodes[i].function, graph.nodes[i].launch);
    }
  });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  return Enter(__func__, [&](Driver& driver) { driver.executable_graphs.Remove(handle); });
}

}  // extern "C"
}  // namespace cuda_stand_in

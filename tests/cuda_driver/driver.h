// The state behind the entry points. One lock guards it, and is held while kernels run.

#ifndef TESTS_CUDA_DRIVER_DRIVER_H_
#define TESTS_CUDA_DRIVER_DRIVER_H_

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tests/cuda_driver/address_space.h"
#include "tests/cuda_driver/context.h"
#include "tests/cuda_driver/fault.h"
#include "tests/cuda_driver/ptx/program.h"
#include "tests/cuda_driver/ptx/scheduler.h"
#include "tests/cuda_driver/settings.h"

namespace cuda_stand_in {

// A number that no handle of any kind has had, and that no default stream has.
uintptr_t NewHandleValue();

// Objects by handle. A stale or foreign handle is an error, never another object.
template <typename Handle, typename Object>
class Handles {
 public:
  Handle Add(Object object) {
    const auto handle = reinterpret_cast<Handle>(NewHandleValue());
    objects_.emplace(handle, std::move(object));
    return handle;
  }
  Object* Find(Handle handle) {
    const auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : &found->second;
  }
  Object& Get(Handle handle) {
    Object* object = Find(handle);
    if (object == nullptr) Fail(CUDA_ERROR_INVALID_HANDLE, "unknown or destroyed handle");
    return *object;
  }
  void Remove(Handle handle) {
    Get(handle);
    objects_.erase(handle);
  }
  template <typename Predicate>
  void RemoveIf(Predicate predicate) {
    std::erase_if(objects_, [&](const auto& entry) { return predicate(entry.second); });
  }

 private:
  std::unordered_map<Handle, Object> objects_;
};

struct Event {
  Context* context = nullptr;
  bool timed = false;
  Marker marker;
  std::shared_ptr<std::chrono::steady_clock::time_point> time;  // If it is timed and recorded.
};

struct Module {
  Context* context = nullptr;
  std::shared_ptr<const Program> program;
  std::map<std::string, CUfunction> kernels;
};

struct Kernel {
  Context* context = nullptr;
  std::shared_ptr<const Program> program;
  const Function* function = nullptr;
  int shared_bytes = 0;
  int max_dynamic_shared_bytes = 0;
};

struct GraphNode {
  CUgraphNode handle = nullptr;
  std::vector<size_t> dependencies;  // Earlier nodes.
  CUfunction function = nullptr;
  Launch launch;
};

// A graph, or an executable copy of one.
struct Graph {
  Context* context = nullptr;
  std::vector<GraphNode> nodes;
  CUgraph original = nullptr;
};

struct Driver {
  Driver();

  // Throws unless the device exists.
  Context& ContextOf(CUdevice device);
  // The calling thread's context, which must exist, be retained and have no error.
  Context& CurrentContext();
  // A default stream belongs to the current context.
  Stream& StreamOf(CUstream handle);
  // What every call does that blocks the host: runs the work, then throws the context's error.
  void Wait(const Marker& marker, const Context& context);
  void WaitForAll(Context& context);

  bool initialized = false;
  uint64_t time = 0;  // Counts calls.
  AddressSpace memory;
  std::array<Context, kMaxDevices> contexts;
  std::array<CUmemoryPool, kMaxDevices> default_pools{};
  Handles<CUmemoryPool, Pool*> pools;
  Handles<CUstream, std::shared_ptr<Stream>> streams;
  Handles<CUevent, Event> events;
  Handles<CUmodule, Module> modules;
  Handles<CUfunction, Kernel> kernels;
  Handles<CUgraph, Graph> graphs;
  Handles<CUgraphExec, Graph> executable_graphs;
  std::map<std::string, uint64_t, std::less<>> call_counts;
};

// A thread's stack of contexts. It has no destructor, so that calls at exit still work.
struct ContextStack {
  std::array<Context*, 256> entries;
  size_t size = 0;

  Context* top() const { return size == 0 ? nullptr : entries[size - 1]; }
};
ContextStack& ThreadContexts();

// Runs the body of the entry point `name` under the lock, and turns a Fault into a result.
CUresult Enter(const char* name, absl::FunctionRef<void(Driver&)> body, bool needs_init = true);

inline void Require(bool condition, const char* complaint) {
  if (!condition) Fail(CUDA_ERROR_INVALID_VALUE, complaint);
}

// For a function that a driver before `version`, such as 12000, would not have.
inline void RequireDriver(int version) {
  if (DriverVersion() < version) Fail(CUDA_ERROR_NOT_SUPPORTED, "this driver lacks the function");
}

// What a pointer argument points to.
template <typename T>
T& Deref(T* pointer) {
  Require(pointer != nullptr, "a pointer argument is null");
  return *pointer;
}

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_DRIVER_H_

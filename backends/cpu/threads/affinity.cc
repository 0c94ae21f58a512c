#include "backends/cpu/threads/affinity.h"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <thread>

namespace tracejit::cpu {
namespace {

using Mask = std::array<cpu_set_t, 8>;
constexpr int kMaxCores = 8 * CPU_SETSIZE;

int Count(const Mask& mask) { return CPU_COUNT_S(sizeof(Mask), mask.data()); }

std::optional<Mask> OwnMask() {
  Mask mask = {};
  if (sched_getaffinity(0, sizeof(Mask), mask.data()) != 0) return std::nullopt;
  return mask;
}

bool IsBindingRequested() {
  const auto names = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  return std::ranges::any_of(names, [](const char* name) { return std::getenv(name) != nullptr; });
}

// The paths of the OpenMP runtimes in the process. Python packages bring private copies, whose
// symbols are not global.
struct Runtimes {
  std::array<const char*, 16> paths = {};
  size_t count = 0;
};

int NoteRuntime(dl_phdr_info* library, size_t /*size*/, void* data) {
  auto& runtimes = *static_cast<Runtimes*>(data);
  const auto is_in_path = [&](const char* name) {
    return std::strstr(library->dlpi_name, name) != nullptr;
  };
  if (is_in_path("/libgomp") || is_in_path("/libomp") || is_in_path("/libiomp")) {
    runtimes.paths[runtimes.count++] = library->dlpi_name;
  }
  return runtimes.count == runtimes.paths.size() ? 1 : 0;
}

// The cores of all the places of `runtime`, if `own` is one of those places.
std::optional<Mask> PlacesAround(void* runtime, const Mask& own) {
  const auto place_count = reinterpret_cast<int (*)()>(dlsym(runtime, "omp_get_num_places"));
  const auto place_size = reinterpret_cast<int (*)(int)>(dlsym(runtime, "omp_get_place_num_procs"));
  const auto place_cores =
      reinterpret_cast<void (*)(int, int*)>(dlsym(runtime, "omp_get_place_proc_ids"));
  if (place_count == nullptr || place_size == nullptr || place_cores == nullptr) return {};

  Mask all = {};
  bool is_bound = false;
  std::array<int, CPU_SETSIZE> cores;
  for (int place = 0, count = place_count(); place < count; ++place) {
    const int size = place_size(place);
    if (size > CPU_SETSIZE) return {};
    place_cores(place, cores.data());
    Mask mask = {};
    for (int i = 0; i < size; ++i) {
      if (cores[i] >= 0 && cores[i] < kMaxCores) CPU_SET_S(cores[i], sizeof(Mask), mask.data());
    }
    is_bound |= CPU_EQUAL_S(sizeof(Mask), mask.data(), own.data());
    CPU_OR_S(sizeof(Mask), all.data(), all.data(), mask.data());
  }
  return is_bound ? std::optional(all) : std::nullopt;
}

// What `own` was before OpenMP bound the thread, if it did.
std::optional<Mask> BeforeBinding(const Mask& own) {
  // Asking starts a runtime that has not started yet, so it is done only where it can matter.
  if (!IsBindingRequested() || Count(own) >= sysconf(_SC_NPROCESSORS_ONLN)) return {};
  Runtimes runtimes;
  dl_iterate_phdr(NoteRuntime, &runtimes);
  // A runtime that was loaded after another saw the bound mask, so the widest answer is right.
  std::optional<Mask> widest;
  for (size_t i = 0; i < runtimes.count; ++i) {
    void* runtime = dlopen(runtimes.paths[i], RTLD_LAZY | RTLD_NOLOAD);
    if (runtime == nullptr) continue;
    const std::optional<Mask> places = PlacesAround(runtime, own);
    dlclose(runtime);
    if (places && Count(*places) > Count(widest.value_or(own))) widest = places;
  }
  return widest;
}

}  // namespace

int AffinityCores() noexcept {
  const std::optional<Mask> own = OwnMask();
  return std::max(1, own ? Count(BeforeBinding(*own).value_or(*own))
                         : static_cast<int>(std::thread::hardware_concurrency()));
}

void UndoOpenMpBinding(pthread_t thread) noexcept {
  const std::optional<Mask> own = OwnMask();
  if (const std::optional<Mask> mask = own ? BeforeBinding(*own) : std::nullopt) {
    pthread_setaffinity_np(thread, sizeof(Mask), mask->data());
  }
}

void LeaveCore(int core) noexcept {
  if (core < 0 || core != sched_getcpu()) return;
  const std::optional<Mask> own = OwnMask();
  if (!own) return;
  Mask others = *own;
  CPU_CLR_S(core, sizeof(Mask), others.data());
  if (sched_setaffinity(0, sizeof(Mask), others.data()) == 0)
    sched_setaffinity(0, sizeof(Mask), own->data());
}

}  // namespace tracejit::cpu

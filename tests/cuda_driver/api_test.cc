// The driver's calls: ordering, memory, contexts, modules and the settings.

#include <dirent.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <string>
#include <thread>
#include <utility>

#include "tests/cuda_driver/fixture.h"

namespace cuda_stand_in {
namespace {

class ApiTest : public StandInTest {
 protected:
  static CUfunction StoreSeven() { return Load(KernelWith("mov.b64 %d0, 7;")); }

  static CUstream NewStream(unsigned flags = CU_STREAM_NON_BLOCKING) {
    CUstream stream = nullptr;
    EXPECT_CUDA(cuStreamCreate(&stream, flags));
    return stream;
  }

  static CUevent RecordOn(CUstream stream) {
    CUevent event = nullptr;
    EXPECT_CUDA(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    EXPECT_CUDA(cuEventRecord(event, stream));
    return event;
  }

  static uint64_t* NewPinned() {
    void* pointer = nullptr;
    EXPECT_CUDA(cuMemHostAlloc(&pointer, 8, CU_MEMHOSTALLOC_DEVICEMAP));
    return static_cast<uint64_t*>(pointer);
  }
};

std::string Replace(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST_F(ApiTest, NothingHappensUntilTheHostWaits) {
  const CUdeviceptr out = Allocate(1);
  uint64_t value = 0;
  EXPECT_CUDA(Launch(StoreSeven(), out));
  CUevent before_copy = RecordOn(nullptr);
  EXPECT_CUDA(cuMemcpyDtoHAsync(&value, out, 8, nullptr));
  EXPECT_CUDA(cuEventSynchronize(before_copy));
  EXPECT_EQ(value, 0);
  EXPECT_CUDA(cuStreamSynchronize(nullptr));
  EXPECT_EQ(value, 7);
}

TEST_F(ApiTest, StreamsAreOrderedOnlyByEventsAndTheLegacyStream) {
  const auto consume = [](CUstream producer, CUstream consumer, bool wait) {
    const CUdeviceptr out = Allocate(1);
    uint64_t value = 0;
    EXPECT_CUDA(Launch(StoreSeven(), out, 1, 1, producer));
    if (wait) {
      CUevent event = RecordOn(producer);
      EXPECT_CUDA(cuStreamWaitEvent(consumer, event, 0));
      EXPECT_CUDA(cuEventDestroy(event));
    }
    EXPECT_CUDA(cuMemcpyDtoHAsync(&value, out, 8, consumer));
    EXPECT_CUDA(cuStreamSynchronize(consumer));
    return value;
  };
  EXPECT_EQ(consume(CU_STREAM_LEGACY, NewStream(), false), kPoison);
  EXPECT_EQ(consume(CU_STREAM_LEGACY, NewStream(), true), 7);
  EXPECT_EQ(consume(NewStream(), CU_STREAM_LEGACY, false), kPoison);
  EXPECT_EQ(consume(NewStream(CU_STREAM_DEFAULT), CU_STREAM_LEGACY, false), 7);
  EXPECT_EQ(consume(CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, false), 7);
  EXPECT_EQ(consume(NewStream(CU_STREAM_DEFAULT), CU_STREAM_PER_THREAD, false), kPoison);
}

TEST_F(ApiTest, AFreeMustWaitForOtherStreamsEvenIfTheyHappenToRunFirst) {
  CUfunction kernel = StoreSeven();
  for (const bool waits : {true, false}) {
    CUstream consumer = NewStream();
    CUdeviceptr out = 0;
    EXPECT_CUDA(cuMemAllocAsync(&out, 8, nullptr));
    EXPECT_CUDA(cuStreamWaitEvent(consumer, RecordOn(nullptr), 0));
    EXPECT_CUDA(Launch(kernel, out, 1, 1, consumer));
    if (waits) {
      EXPECT_CUDA(cuStreamWaitEvent(nullptr, RecordOn(consumer), 0));
    }
    EXPECT_CUDA(cuMemFreeAsync(out, nullptr));
    EXPECT_EQ(cuStreamSynchronize(consumer), waits ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS);
  }
}

TEST_F(ApiTest, AnEventOfTheContextCoversEveryStream) {
  uint64_t* pinned = NewPinned();
  CUevent event = RecordOn(nullptr);
  EXPECT_CUDA(Launch(StoreSeven(), reinterpret_cast<CUdeviceptr>(pinned), 1, 1, NewStream()));
  EXPECT_CUDA(cuCtxRecordEvent(context_, event));
  EXPECT_CUDA(cuEventSynchronize(event));
  EXPECT_EQ(*pinned, 7);
}

TEST_F(ApiTest, WaitsAndTheLegacyStreamSpoilACapture) {
  const auto outcome = [](unsigned flags, auto call, CUresult expected) {
    CUstream stream = NewStream(flags);
    CUgraph graph = nullptr;
    EXPECT_CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT_EQ(call(stream), expected);
    EXPECT_EQ(cuStreamEndCapture(stream, &graph),
              expected == CUDA_SUCCESS ? expected : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  };
  CUevent event = RecordOn(nullptr);
  const auto record = [&](CUstream) { return cuEventRecord(event, nullptr); };
  outcome(CU_STREAM_NON_BLOCKING, record, CUDA_SUCCESS);
  outcome(CU_STREAM_DEFAULT, record, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  outcome(
      CU_STREAM_NON_BLOCKING, [&](CUstream) { return cuEventQuery(event); },
      CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  outcome(
      CU_STREAM_NON_BLOCKING, [&](CUstream own) { return cuStreamWaitEvent(own, event, 0); },
      CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
}

TEST_F(ApiTest, TheNodesOfAGraphAreOrderedOnlyByTheirDependencies) {
  for (const size_t dependencies : {0, 1}) {
    CUdeviceptr out = Allocate(1);
    void* arguments[] = {&out};
    CUDA_KERNEL_NODE_PARAMS node = {StoreSeven(), 1, 1, 1, 1, 1, 1, 0, arguments};
    CUgraph graph = nullptr;
    CUgraphNode first = nullptr;
    CUgraphNode second = nullptr;
    CUgraphExec executable = nullptr;
    EXPECT_CUDA(cuGraphCreate(&graph, 0));
    EXPECT_CUDA(cuGraphAddKernelNode(&first, graph, nullptr, 0, &node));
    node.func = Load(KernelWith("mov.b64 %d0, 8;"));
    EXPECT_CUDA(cuGraphAddKernelNode(&second, graph, &first, dependencies, &node));
    EXPECT_CUDA(cuGraphInstantiateWithFlags(&executable, graph, 0));
    EXPECT_CUDA(cuGraphLaunch(executable, nullptr));
    EXPECT_EQ(Read(out, 1)[0], 7 + dependencies);
  }
}

TEST_F(ApiTest, PollingFirstSaysNotReadyAndThenFinishes) {
  uint64_t* pinned = NewPinned();
  CUdeviceptr mapped = 0;
  EXPECT_CUDA(cuMemHostGetDevicePointer(&mapped, pinned, 0));
  EXPECT_CUDA(Launch(StoreSeven(), mapped));
  CUevent event = RecordOn(nullptr);
  EXPECT_EQ(cuEventQuery(event), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(*pinned, kPoison);
  EXPECT_CUDA(cuEventQuery(event));
  EXPECT_EQ(*pinned, 7);
  EXPECT_CUDA(cuMemFreeHost(pinned));
}

TEST_F(ApiTest, PageableSourcesAreStagedAndPinnedOnesReadLate) {
  const CUdeviceptr out = Allocate(2);
  uint64_t pageable = 1;
  uint64_t* pinned = NewPinned();
  *pinned = 1;
  EXPECT_CUDA(cuMemcpyHtoDAsync(out, &pageable, 8, nullptr));
  EXPECT_CUDA(cuMemcpyHtoDAsync(out + 8, pinned, 8, nullptr));
  pageable = *pinned = 2;
  EXPECT_EQ(Read(out, 2), (std::vector<uint64_t>{1, 2}));
  EXPECT_CUDA(cuMemFreeHost(pinned));
}

TEST_F(ApiTest, CallbacksRunInOrderAndMayNotCallTheDriver) {
  CUresult result = CUDA_SUCCESS;
  const CUhostFn call = [](void* out) { *static_cast<CUresult*>(out) = cuCtxSynchronize(); };
  EXPECT_CUDA(cuLaunchHostFunc(nullptr, call, &result));
  EXPECT_CUDA(result);
  EXPECT_CUDA(cuCtxSynchronize());
  EXPECT_EQ(result, CUDA_ERROR_NOT_PERMITTED);
}

TEST_F(ApiTest, HostAndDevicePointersDoNotMix) {
  const CUdeviceptr device = Allocate(2);
  uint64_t host[3] = {};
  const auto host_address = reinterpret_cast<CUdeviceptr>(host);
  EXPECT_EQ(cuMemcpyDtoDAsync(device, host_address, 8, nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyDtoH(reinterpret_cast<void*>(device), device + 8, 8), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyHtoD(device, host, 24), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyDtoDAsync(device, device + 4, 8, nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_CUDA(Launch(StoreSeven(), host_address));
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(host[0], 0);
}

TEST_F(ApiTest, AFaultSticksUntilTheContextIsReset) {
  CUdeviceptr address = 0;
  EXPECT_CUDA(Launch(StoreSeven(), 0));
  EXPECT_EQ(cuStreamSynchronize(nullptr), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(cuMemAlloc(&address, 8), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_CUDA(cuDevicePrimaryCtxReset(0));
  EXPECT_CUDA(cuMemAlloc(&address, 8));
}

TEST_F(ApiTest, StreamOrderedMemoryLivesBetweenItsAllocationAndItsFree) {
  const auto outcome = [](bool same_stream, bool use_first, bool wait_for_allocation) {
    CUstream user = same_stream ? nullptr : NewStream();
    CUdeviceptr address = 0;
    EXPECT_CUDA(cuMemAllocAsync(&address, 8, nullptr));
    if (wait_for_allocation) {
      EXPECT_CUDA(cuStreamSynchronize(nullptr));
    }
    if (use_first) {
      EXPECT_CUDA(Launch(StoreSeven(), address, 1, 1, user));
    }
    EXPECT_CUDA(cuMemFreeAsync(address, nullptr));
    EXPECT_EQ(cuMemFreeAsync(address, nullptr), CUDA_ERROR_INVALID_VALUE);
    if (!use_first) {
      EXPECT_CUDA(Launch(StoreSeven(), address, 1, 1, user));
    }
    if (wait_for_allocation) {
      EXPECT_CUDA(cuStreamSynchronize(nullptr));
    }
    const CUresult result = cuStreamSynchronize(user);
    EXPECT_CUDA(cuDevicePrimaryCtxReset(0));
    return result;
  };
  EXPECT_CUDA(outcome(true, true, false));
  EXPECT_EQ(outcome(true, false, false), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(outcome(false, true, false), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(outcome(false, true, true), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_F(ApiTest, APoolKeepsMemoryUntilItsFreesFinishAndItIsTrimmed) {
  Set("MEMORY", "1000");
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemoryPool pool = nullptr;
  cuuint64_t bytes = UINT64_MAX;
  CUdeviceptr address = 0;
  EXPECT_CUDA(cuMemPoolCreate(&pool, &properties));
  EXPECT_CUDA(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes));
  EXPECT_EQ(cuMemAllocFromPoolAsync(&address, 1001, pool, nullptr), CUDA_ERROR_OUT_OF_MEMORY);
  for (int i = 0; i < 3; ++i) {
    EXPECT_CUDA(cuMemAllocFromPoolAsync(&address, 800, pool, nullptr));
    EXPECT_CUDA(cuMemFreeAsync(address, nullptr));
  }
  EXPECT_CUDA(cuMemPoolTrimTo(pool, 0));
  EXPECT_CUDA(cuStreamSynchronize(nullptr));
  EXPECT_CUDA(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes));
  EXPECT_EQ(bytes, 800);
  EXPECT_EQ(cuMemAlloc(&address, 800), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_CUDA(cuMemPoolTrimTo(pool, 0));
  EXPECT_CUDA(cuMemAlloc(&address, 800));
  Set("POOLS", "0");
  EXPECT_EQ(cuMemAllocAsync(&address, 8, nullptr), CUDA_ERROR_NOT_SUPPORTED);
}

TEST_F(ApiTest, TheCurrentContextBelongsToAThread) {
  std::thread([&] {
    CUdeviceptr address = 0;
    EXPECT_EQ(cuMemAlloc(&address, 8), CUDA_ERROR_INVALID_CONTEXT);
    EXPECT_EQ(cuStreamSynchronize(CU_STREAM_LEGACY), CUDA_ERROR_INVALID_CONTEXT);
    EXPECT_EQ(cuCtxPopCurrent(nullptr), CUDA_ERROR_INVALID_CONTEXT);
    EXPECT_CUDA(cuCtxSetCurrent(context_));
    EXPECT_CUDA(cuMemAlloc(&address, 8));
  }).join();
}

TEST_F(ApiTest, DevicesShareNeitherKernelsNorEventsNorMemory) {
  CUcontext second = nullptr;
  EXPECT_EQ(cuDevicePrimaryCtxRetain(&second, 1), CUDA_ERROR_INVALID_DEVICE);
  Set("DEVICES", "2");
  CUfunction kernel = StoreSeven();
  CUevent event = RecordOn(nullptr);
  const CUdeviceptr out = Allocate(1);
  EXPECT_CUDA(cuDevicePrimaryCtxRetain(&second, 1));
  EXPECT_CUDA(cuCtxPushCurrent(second));
  EXPECT_EQ(Launch(kernel, Allocate(1)), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_EQ(cuEventRecord(event, nullptr), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_CUDA(Launch(StoreSeven(), out));
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_CUDA(cuCtxPopCurrent(nullptr));
  EXPECT_CUDA(cuDevicePrimaryCtxRelease(1));
  EXPECT_CUDA(cuCtxSynchronize());
}

TEST_F(ApiTest, AForkedChildCannotUseTheDriver) {
  const pid_t child = fork();
  if (child == 0) _exit(cuInit(0));
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), CUDA_ERROR_NOT_INITIALIZED);
}

TEST_F(ApiTest, LaunchesKeepToTheLimits) {
  const CUdeviceptr out = Allocate(1024);
  CUfunction kernel = StoreSeven();
  EXPECT_CUDA(Launch(kernel, out, 1024, 1, nullptr, 48 << 10));
  EXPECT_EQ(Launch(kernel, out, 1025), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(Launch(kernel, out, 1, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(Launch(kernel, out, 1, 1u << 31), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(Launch(kernel, out, 1, 1, nullptr, 49 << 10), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(Launch(Load(KernelWith("", "", ".maxntid 128")), out, 129), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(Launch(Load(KernelWith("", "", ".reqntid 128")), out, 64), CUDA_ERROR_INVALID_VALUE);

  CUfunction large = Load(KernelWith(".reg .b32 %many<5000>;"));
  int blocks = 0;
  int threads = 0;
  EXPECT_EQ(Launch(large, out, 1024), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  EXPECT_CUDA(cuOccupancyMaxPotentialBlockSize(&blocks, &threads, large, nullptr, 0, 0));
  EXPECT_EQ(threads, 256);  // 65536 registers, at 256 a thread.
  EXPECT_CUDA(Launch(large, out, threads, blocks));
  EXPECT_CUDA(cuCtxSynchronize());
}

TEST_F(ApiTest, DynamicSharedMemoryHasTheSizeOfTheLaunch) {
  CUfunction kernel =
      Load(KernelWith("st.shared.b32 [s+16], 1;", ".extern .shared .align 4 .b8 s[];"));
  EXPECT_CUDA(Launch(kernel, Allocate(1), 1, 1, nullptr, 20));
  EXPECT_CUDA(cuCtxSynchronize());
  EXPECT_CUDA(Launch(kernel, Allocate(1), 1, 1, nullptr, 16));
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_F(ApiTest, AnUnloadedModulesKernelsAreGone) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  EXPECT_CUDA(cuModuleLoadData(&module, KernelWith("").c_str()));
  EXPECT_EQ(cuModuleGetFunction(&kernel, module, "other"), CUDA_ERROR_NOT_FOUND);
  EXPECT_CUDA(cuModuleGetFunction(&kernel, module, "k"));
  EXPECT_CUDA(Launch(kernel, Allocate(1)));
  EXPECT_CUDA(cuModuleUnload(module));
  EXPECT_EQ(Launch(kernel, Allocate(1)), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_INVALID_PC);
}

TEST_F(ApiTest, APlainFreeDoesNotWaitForTheMemorysUsers) {
  const CUdeviceptr out = Allocate(1);
  EXPECT_CUDA(Launch(StoreSeven(), out));
  EXPECT_CUDA(cuMemFree(out));
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_F(ApiTest, OnlyMappedHostMemoryHasADevicePointer) {
  void* pointer = nullptr;
  CUdeviceptr address = 0;
  EXPECT_CUDA(cuMemHostAlloc(&pointer, 8, 0));
  EXPECT_EQ(cuMemHostGetDevicePointer(&address, pointer, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_CUDA(cuMemFreeHost(pointer));
}

TEST_F(ApiTest, AProhibitedDeviceGivesNoContext) {
  Set("DEVICES", "2");
  Set("COMPUTE_MODE", "2");
  CUcontext context = nullptr;
  EXPECT_EQ(cuDevicePrimaryCtxRetain(&context, 1), CUDA_ERROR_UNKNOWN);
}

TEST_F(ApiTest, UnknownOrMalformedPtxIsRejectedWithItsReason) {
  const std::pair<const char*, const char*> cases[] = {
      {"frob.b32 %r0, %r1;", "line 8: frob.b32: unknown instruction"},
      {"add.fast.s32 %r0, %r1, 1;", "unknown modifier .fast"},
      {"add.rz.f16 %h0, %h1, %h1;", "unknown modifier .rz"},
      {"add.b32 %r0, %r1, 1;", "needs one of the types"},
      {"add.s32 %r0, %d1, 1;", "%d1 has 64 bits"},
      {"add.s32 %r0, %r8, 1;", "not a declared register"},
      {"add.s32 %r0, %r1;", "takes 3 operands"},
      {"div.f32 %r0, %r1, %r1;", "rounding"},
      {"shfl.down.b32 %r0, %r1, 1, 31;", ".sync"},
      {"mov.u32 %r0, %nothing;", "unknown name"},
      {"bra nowhere;", "unknown label"},
      {".shared .b32 s; ld.global.b32 %r0, [s];", "another state space"},
      {".shared .b8 s[49153]; st.shared.b8 [s], 0;", "shared memory"},
  };
  for (const auto& [body, reason] : cases) {
    const std::string log = LoadError(KernelWith(body));
    EXPECT_NE(log.find(reason), std::string::npos) << log;
  }
  EXPECT_EQ(LoadError(KernelWith("call sinf;", ".extern .func sinf();")),
            "unresolved function sinf");
  const std::string whole = KernelWith("");
  for (size_t size = whole.find(".visible") + 1; size < whole.size() - 1; size += 7) {
    EXPECT_NE(LoadError(whole.substr(0, size)), "");
  }
}

TEST_F(ApiTest, PtxMustSuitTheDriverAndTheDevice) {
  const std::string ptx = KernelWith("redux.sync.add.u32 %r0, %t, -1;");
  EXPECT_NE(LoadError(Replace(ptx, "7.8", "7.7")).find("no target sm_90"), std::string::npos);
  EXPECT_NE(LoadError(Replace(ptx, "sm_90", "sm_75")).find("needs sm_80"), std::string::npos);
  Set("DRIVER_VERSION", "11070");
  LoadError(ptx, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  Set("DRIVER_VERSION", "11080");
  EXPECT_NE(Load(ptx), nullptr);
  Set("CAPABILITY", "89");
  EXPECT_EQ(LoadError(ptx), "sm_90 is newer than the device");
}

TEST_F(ApiTest, AFailureIsInjectedIntoTheChosenCalls) {
  CUdeviceptr address = 0;
  Set("FAIL", "cuMemAlloc:2:1:2");
  for (const int expected : {0, 2, 2, 0}) {
    EXPECT_EQ(cuMemAlloc(&address, 8), expected);
    EXPECT_CUDA(cuCtxSynchronize());
  }
  Set("FAIL", "cuInit");
  EXPECT_EQ(cuInit(0), CUDA_ERROR_UNKNOWN);
  Set("FAIL", "");
  Set("DEVICES", "0");
  EXPECT_EQ(cuInit(0), CUDA_ERROR_NO_DEVICE);
}

TEST_F(ApiTest, EachDistinctModuleIsDumpedOnce) {
  const std::string folder = absl::StrCat(testing::TempDir(), "/dump", getpid());
  Set("DUMP", folder);
  const std::string ptx = KernelWith("");
  Load(ptx);
  Load(ptx);
  std::vector<std::string> dumps;
  DIR* listing = opendir(folder.c_str());
  ASSERT_NE(listing, nullptr);
  while (const dirent* entry = readdir(listing)) {
    if (entry->d_name[0] == '.') continue;
    std::getline(std::ifstream(folder + "/" + entry->d_name), dumps.emplace_back(), '\0');
  }
  closedir(listing);
  EXPECT_EQ(dumps, std::vector{ptx});
}

}  // namespace
}  // namespace cuda_stand_in

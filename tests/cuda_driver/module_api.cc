// Modules, kernels and launches.

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "tests/cuda_driver/device.h"
#include "tests/cuda_driver/driver.h"
#include "tests/cuda_driver/launch.h"
#include "tests/cuda_driver/ptx/parser.h"
#include "tests/cuda_driver/settings.h"

namespace cuda_stand_in {
namespace {

// A log that the caller asked for. Its size is an input, and becomes the length written.
struct Log {
  char* buffer = nullptr;
  void** size = nullptr;

  void Write(const std::string& text) const {
    if (buffer == nullptr || size == nullptr) return;
    const size_t capacity = static_cast<unsigned>(reinterpret_cast<uintptr_t>(*size));
    std::snprintf(buffer, capacity, "%s", text.c_str());
    *size = reinterpret_cast<void*>(std::min(capacity, text.size()));
  }
};

CUmodule LoadModule(Driver& driver, const void* image) {
  Context& context = driver.CurrentContext();
  const std::string_view text = &Deref(static_cast<const char*>(image));
  DumpPtx(text);
  std::vector<uint64_t> placed;
  const auto place_global = [&](std::span<const uint8_t> contents) {
    const uint64_t address = driver.memory.AllocateOnDevice(context.device, contents.size());
    std::memcpy(driver.memory.Holding(address)->bytes.get(), contents.data(), contents.size());
    return placed.emplace_back(address);
  };
  try {
    auto program = std::make_shared<Program>(ParsePtx(text, NewestPtxVersion(), place_global));
    if (program->target > ComputeCapability()) {
      Fail(CUDA_ERROR_INVALID_PTX, "sm_", program->target, " is newer than the device");
    }
    return driver.modules.Add({&context, std::move(program)});
  } catch (const Fault&) {
    for (const uint64_t address : placed) driver.memory.Remove(address);
    throw;
  }
}

int ResidentBlocks(const Kernel& kernel, int threads, size_t dynamic_shared_bytes) {
  if (threads > MaxThreads(*kernel.function) ||
      std::cmp_greater(dynamic_shared_bytes, kernel.max_dynamic_shared_bytes)) {
    return 0;
  }
  const int padded = (threads + kWarpSize - 1) / kWarpSize * kWarpSize;
  const int shared = std::max<int>(kernel.shared_bytes + dynamic_shared_bytes, 1);
  return std::min({kMaxBlocksPerMultiprocessor, MaxThreadsPerMultiprocessor() / padded,
                   ThreadsThatRegistersAllow(*kernel.function) / padded, kMaxSharedBytes / shared});
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return Enter(__func__, [&](Driver& driver) { Deref(handle) = LoadModule(driver, image); });
}

CUresult cuModuleLoadDataEx(CUmodule* handle, const void* image, unsigned count,
                            CUjit_option* options, void** values) {
  return Enter(__func__, [&](Driver& driver) {
    Require(count == 0 || (options != nullptr && values != nullptr), "the options are null");
    Log information, errors;
    for (unsigned i = 0; i < count; ++i) {
      switch (options[i]) {
        case CU_JIT_INFO_LOG_BUFFER: information.buffer = static_cast<char*>(values[i]); break;
        case CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES: information.size = &values[i]; break;
        case CU_JIT_ERROR_LOG_BUFFER: errors.buffer = static_cast<char*>(values[i]); break;
        case CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: errors.size = &values[i]; break;
        case CU_JIT_OPTIMIZATION_LEVEL:
        case CU_JIT_LOG_VERBOSE: break;
        default: Fail(CUDA_ERROR_INVALID_VALUE, "the stand-in lacks option ", int{options[i]});
      }
    }
    information.Write("");
    try {
      Deref(handle) = LoadModule(driver, image);
    } catch (const Fault& fault) {
      errors.Write(fault.message);
      throw;
    }
    errors.Write("");
  });
}

// Does not wait for launches, which fail if they have yet to run.
CUresult cuModuleUnload(CUmodule handle) {
  return Enter(__func__, [&](Driver& driver) {
    const Context& context = driver.CurrentContext();
    const Module& module = driver.modules.Get(handle);
    if (module.context != &context) {
      Fail(CUDA_ERROR_INVALID_CONTEXT, "the module belongs to another context");
    }
    for (const auto& [name, kernel] : module.kernels) driver.kernels.Remove(kernel);
    for (const Global& global : module.program->globals) driver.memory.Remove(global.address);
    driver.modules.Remove(handle);
  });
}

CUresult cuModuleGetFunction(CUfunction* kernel, CUmodule handle, const char* name) {
  return Enter(__func__, [&](Driver& driver) {
    driver.CurrentContext();
    Module& module = driver.modules.Get(handle);
    const std::string wanted = &Deref(name);
    for (const Function& function : module.program->functions) {
      if (!function.is_kernel || !function.defined || function.name != wanted) continue;
      CUfunction& known = module.kernels[wanted];
      if (known == nullptr) {
        const int shared = BytesInSpace(*module.program, function, Space::kShared);
        known = driver.kernels.Add(
            {module.context, module.program, &function, shared, kDefaultSharedBytes - shared});
      }
      Deref(kernel) = known;
      return;
    }
    Fail(CUDA_ERROR_NOT_FOUND, "the module has no kernel ", wanted);
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  return Enter(__func__, [&](Driver& driver) {
    const Kernel& kernel = CurrentKernel(driver, handle);
    int& result = Deref(value);
    switch (attribute) {
      case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: result = MaxThreads(*kernel.function); break;
      case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: result = kernel.shared_bytes; break;
      case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
        result = BytesInSpace(*kernel.program, *kernel.function, Space::kLocal);
        break;
      default: Fail(CUDA_ERROR_INVALID_VALUE, "the stand-in lacks attribute ", int{attribute});
    }
  });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return Enter(__func__, [&](Driver& driver) {
    Kernel& kernel = CurrentKernel(driver, handle);
    Require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            "the stand-in lacks this attribute");
    Require(value >= 0 && value <= kMaxSharedBytes - kernel.shared_bytes, "too much shared memory");
    kernel.max_dynamic_shared_bytes = value;
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction handle, int threads,
                                                     size_t dynamic_shared_bytes) {
  return Enter(__func__, [&](Driver& driver) {
    Require(threads > 0, "the block is empty");
    Deref(blocks) = ResidentBlocks(CurrentKernel(driver, handle), threads, dynamic_shared_bytes);
  });
}

CUresult cuOccupancyMaxPotentialBlockSize(int* grid_size, int* block_size, CUfunction handle,
                                          CUoccupancyB2DSize shared_bytes_of,
                                          size_t dynamic_shared_bytes, int limit) {
  return Enter(__func__, [&](Driver& driver) {
    const Kernel& kernel = CurrentKernel(driver, handle);
    Require(limit >= 0, "the limit is negative");
    int best_blocks = 0;
    int best_threads = 0;
    // The limit itself is a candidate, even if it is no multiple of a warp.
    for (int threads = std::min(limit == 0 ? INT32_MAX : limit, MaxThreads(*kernel.function));
         threads > 0; threads = (threads - 1) / kWarpSize * kWarpSize) {
      const int blocks = ResidentBlocks(
          kernel, threads, shared_bytes_of ? shared_bytes_of(threads) : dynamic_shared_bytes);
      if (blocks * threads <= best_blocks * best_threads) continue;
      best_blocks = blocks;
      best_threads = threads;
    }
    Deref(grid_size) = best_blocks * Multiprocessors();
    Deref(block_size) = best_threads;
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z,
                        unsigned dynamic_shared_bytes, CUstream stream_handle, void** arguments,
                        void** extra) {
  return Enter(__func__, [&](Driver& driver) {
    const Kernel& kernel = CurrentKernel(driver, handle);
    Stream& stream = driver.StreamOf(stream_handle);
    if (stream.context != kernel.context) {
      Fail(CUDA_ERROR_INVALID_HANDLE, "the stream belongs to another context");
    }
    SubmitLaunch(driver, stream, handle,
                 PrepareLaunch(kernel, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z},
                               dynamic_shared_bytes, arguments, extra));
  });
}

}  // extern "C"
}  // namespace cuda_stand_in

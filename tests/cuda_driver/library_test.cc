// The shared library, opened as a program opens the real one.

#include <cuda.h>
#include <dlfcn.h>

#include "gtest/gtest.h"

namespace {

TEST(LibraryTest, ExportsTheEntryPointsAndKeepsItsRuntimePrivate) {
  void* library = dlopen("tests/cuda_driver/libcuda.so.1", RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  EXPECT_EQ(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), library);
  EXPECT_NE(dlsym(library, "cuMemAlloc_v2"), nullptr);
#ifndef __SANITIZE_ADDRESS__  // The search would go on into its runtime, which has that symbol.
  EXPECT_EQ(dlsym(library, "__cxa_throw"), nullptr);
#endif

  const auto init = reinterpret_cast<decltype(&cuInit)>(dlsym(library, "cuInit"));
  const auto get = reinterpret_cast<decltype(&cuDeviceGet)>(dlsym(library, "cuDeviceGet"));
  ASSERT_TRUE(init != nullptr && get != nullptr);
  CUdevice device = -1;
  EXPECT_EQ(get(&device, 0), CUDA_ERROR_NOT_INITIALIZED);
  EXPECT_EQ(init(0), CUDA_SUCCESS);
  EXPECT_EQ(get(&device, 0), CUDA_SUCCESS);
  EXPECT_EQ(device, 0);
}

}  // namespace

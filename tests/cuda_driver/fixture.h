#ifndef TESTS_CUDA_DRIVER_FIXTURE_H_
#define TESTS_CUDA_DRIVER_FIXTURE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/cuda_driver/fault.h"

#define EXPECT_CUDA(call) EXPECT_EQ(call, CUDA_SUCCESS)

namespace cuda_stand_in {

// A module whose kernel `k(out)` runs `body`, then stores %d0 in element %tid.x of `out`.
//
// The body has the registers %p<8>, %h<8>, %r<8> and %d<8>, of 1, 16, 32 and 64 bits. %t is %tid.x,
// %out is the argument, and %own is the address of the thread's element.
std::string KernelWith(const std::string& body, const std::string& declarations = "",
                       const std::string& tuning = "");

// Gives each test a fresh, current context on an sm_90 device, and restores the settings.
class StandInTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  // Sets CUDA_STAND_IN_`name`.
  void Set(const std::string& name, const std::string& value);

  static CUfunction Load(const std::string& ptx);
  // The error log of a module that must fail to load with `expected`.
  static std::string LoadError(const std::string& ptx, CUresult expected = CUDA_ERROR_INVALID_PTX);
  static CUdeviceptr Allocate(size_t elements);
  static std::vector<uint64_t> Read(CUdeviceptr address, size_t elements);
  static CUresult Launch(CUfunction kernel, CUdeviceptr out, unsigned threads = 1,
                         unsigned blocks = 1, CUstream stream = nullptr, unsigned shared = 0);

  // Each thread's %d0.
  static std::vector<uint64_t> Results(const std::string& body, unsigned threads,
                                       const std::string& declarations = "");
  // What waiting for `body` returns. Resets the context afterwards.
  static CUresult Outcome(const std::string& body, unsigned threads = 1);

  CUcontext context_ = nullptr;

 private:
  std::vector<std::string> variables_;
};

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_FIXTURE_H_

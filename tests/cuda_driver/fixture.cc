#include "tests/cuda_driver/fixture.h"

#include <cstdlib>

namespace cuda_stand_in {

std::string KernelWith(const std::string& body, const std::string& declarations,
                       const std::string& tuning) {
  return ".version 7.8\n.target sm_90\n.address_size 64\n" + declarations +
         "\n.visible .entry k(.param .u64 out) " + tuning + R"( {
  .reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %r<8>, %t; .reg .b64 %d<8>, %out, %own;
  ld.param.b64 %out, [out]; mov.u32 %t, %tid.x; mad.wide.u32 %own, %t, 8, %out; mov.b64 %d0, 0;
)" + body +
         "\n  st.global.b64 [%own], %d0;\n}\n";
}

void StandInTest::SetUp() {
  Set("CAPABILITY", "90");
  EXPECT_CUDA(cuInit(0));
  EXPECT_CUDA(cuDevicePrimaryCtxRetain(&context_, 0));
  EXPECT_CUDA(cuCtxPushCurrent(context_));
}

void StandInTest::TearDown() {
  for (const std::string& variable : variables_) unsetenv(variable.c_str());
  EXPECT_CUDA(cuCtxPopCurrent(nullptr));
  EXPECT_CUDA(cuDevicePrimaryCtxRelease(0));
}

void StandInTest::Set(const std::string& name, const std::string& value) {
  setenv(variables_.emplace_back("CUDA_STAND_IN_" + name).c_str(), value.c_str(), 1);
}

CUfunction StandInTest::Load(const std::string& ptx) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  EXPECT_CUDA(cuModuleLoadData(&module, ptx.c_str())) << ptx;
  EXPECT_CUDA(cuModuleGetFunction(&kernel, module, "k"));
  return kernel;
}

std::string StandInTest::LoadError(const std::string& ptx, CUresult expected) {
  char log[256] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log)};
  CUmodule module = nullptr;
  EXPECT_EQ(cuModuleLoadDataEx(&module, ptx.c_str(), 2, options, values), expected) << ptx;
  return log;
}

CUdeviceptr StandInTest::Allocate(size_t elements) {
  CUdeviceptr address = 0;
  EXPECT_CUDA(cuMemAlloc(&address, 8 * elements));
  return address;
}

std::vector<uint64_t> StandInTest::Read(CUdeviceptr address, size_t elements) {
  std::vector<uint64_t> values(elements);
  EXPECT_CUDA(cuMemcpyDtoH(values.data(), address, 8 * elements));
  return values;
}

CUresult StandInTest::Launch(CUfunction kernel, CUdeviceptr out, unsigned threads, unsigned blocks,
                             CUstream stream, unsigned shared) {
  void* arguments[] = {&out};
  return cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, shared, stream, arguments, nullptr);
}

std::vector<uint64_t> StandInTest::Results(const std::string& body, unsigned threads,
                                           const std::string& declarations) {
  const CUdeviceptr out = Allocate(threads);
  EXPECT_CUDA(cuMemsetD8Async(out, 0, 8 * threads, nullptr));
  EXPECT_CUDA(Launch(Load(KernelWith(body, declarations)), out, threads));
  return Read(out, threads);
}

CUresult StandInTest::Outcome(const std::string& body, unsigned threads) {
  EXPECT_CUDA(Launch(Load(KernelWith(body)), Allocate(threads), threads));
  const CUresult result = cuCtxSynchronize();
  EXPECT_CUDA(cuDevicePrimaryCtxReset(0));
  return result;
}

}  // namespace cuda_stand_in

#include "backends/cuda/testing/harness.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>

#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/devices.h"
#include "backends/cuda/routines/device_state.h"
#include "gtest/gtest.h"
#include "ir/base/scalar.h"

namespace tracejit::cuda {
namespace {

using Access = BufferUse::Access;

// Frees at once, as another library would.
class ForeignBuffer : public Buffer {
 public:
  ForeignBuffer(CUdeviceptr start, size_t offset, size_t size)
      : Buffer(std::bit_cast<void*>(start + offset), size, Origin::kBorrowed), start_(start) {}
  ~ForeignBuffer() override {
    device_.Dispose("cuMemFree", [&] { return GetDriver().cuMemFree(start_); });
  }

 private:
  Device& device_ = CurrentDeviceState().device();
  CUdeviceptr start_;
};

Ref<Buffer> Filled(Ref<Buffer> buffer, Type type, const std::vector<Bits>& elements) {
  std::vector<std::byte> bytes(buffer->size());
  for (size_t i = 0; i < elements.size(); ++i) {
    std::memcpy(&bytes[i * SizeOf(type)], &elements[i], SizeOf(type));
  }
  GetCudaBackend().Upload(*buffer, 0, bytes.data(), bytes.size());
  return buffer;
}

bool IsFloatSum(const BufferUse& use) {
  return use.access == Access::kReduce && use.op == ReduceOp::kAdd && IsFloat(use.type);
}

// The same kernel, storing the terms of its sums of floats.
Kernel WithTerms(Kernel kernel) {
  for (Instruction& in : kernel.code) {
    if (in.op == Op::kReduce && IsFloatSum(kernel.buffers[in.imm])) in.op = Op::kStore;
  }
  for (BufferUse& use : kernel.buffers) {
    if (IsFloatSum(use)) use.access = Access::kStore;
  }
  return kernel;
}

// The GPU has its own order of summation, and its own choice among lanes that report.
void ExpectEquivalent(const Kernel& kernel, const cpu::LaunchData& actual,
                      cpu::LaunchData expected) {
  for (size_t slot = 0; slot < kernel.buffers.size(); ++slot) {
    const BufferUse& use = kernel.buffers[slot];
    if (!IsFloatSum(use)) continue;
    long double sum = 0;
    long double magnitude = 0;
    for (const Bits term : expected.buffers[slot]) {
      sum += ToDouble(use.type, term);
      magnitude += std::abs(ToDouble(use.type, term));
    }
    const double roundoff = use.type == Type::kFloat32 ? 0x1p-24 : 0x1p-53;
    EXPECT_NEAR(ToDouble(use.type, actual.buffers[slot][0]), sum, 16 * roundoff * magnitude);
    expected.buffers[slot] = actual.buffers[slot];
  }
  for (size_t site = 0; site < kernel.site_count; ++site) {
    if (actual.faults[site] == kNoFault) continue;
    expected.faults[site] = std::max(expected.faults[site], actual.faults[site]);
  }
  cpu::ExpectSame(kernel, actual, expected);
}

}  // namespace

Ref<Buffer> Own(Type type, const std::vector<Bits>& elements) {
  return Filled(GetCudaBackend().Allocate(type, elements.size()), type, elements);
}

Ref<Buffer> Borrowed(Type type, const std::vector<Bits>& elements, size_t offset) {
  const ContextScope scope(CurrentDeviceState().device());
  CUdeviceptr start = 0;
  TRACEJIT_CUDA_CALL(cuMemAlloc, &start,
                     std::max<size_t>((offset + elements.size()) * SizeOf(type), 1));
  return Filled(
      MakeRef<ForeignBuffer>(start, offset * SizeOf(type), elements.size() * SizeOf(type)), type,
      elements);
}

std::vector<Bits> Read(Type type, const Buffer& buffer) {
  std::vector<std::byte> bytes(buffer.size());
  GetCudaBackend().Download(bytes.data(), buffer, 0, bytes.size());
  std::vector<Bits> elements(bytes.size() / SizeOf(type));
  for (size_t i = 0; i < elements.size(); ++i) {
    std::memcpy(&elements[i], &bytes[i * SizeOf(type)], SizeOf(type));
  }
  return elements;
}

cpu::LaunchData RunKernel(Executable& executable, const Kernel& kernel, cpu::LaunchData data,
                          RunOptions options) {
  static const std::atomic<uint8_t> kNever = 0;
  cpu::PrepareOutputs(kernel, data);
  std::vector<Ref<Buffer>> owners;
  std::vector<Buffer*> buffers;
  for (size_t slot = 0; slot < kernel.buffers.size(); ++slot) {
    const auto [type, access, op] = kernel.buffers[slot];
    owners.push_back(access == Access::kLanes || access == Access::kRead
                         ? Borrowed(type, data.buffers[slot], options.offset)
                         : Own(type, data.buffers[slot]));
    buffers.push_back(owners.back().get());
  }
  executable.Run({.width = data.width,
                  .buffers = buffers,
                  .arguments = data.arguments,
                  .faults = absl::MakeSpan(data.faults),
                  .deterministic = options.deterministic,
                  .interrupt = &kNever});
  for (size_t slot = 0; slot < buffers.size(); ++slot) {
    data.buffers[slot] = Read(kernel.buffers[slot].type, *buffers[slot]);
  }
  return data;
}

}  // namespace tracejit::cuda

namespace tracejit::cpu {

void ExpectAllMatchReference(const std::shared_ptr<const Kernel>& kernel,
                             const std::vector<LaunchData>& launches, bool deterministic) {
  const std::shared_ptr<Executable> executable = cuda::GetCudaBackend().Load(kernel);
  const Kernel with_terms = cuda::WithTerms(*kernel);
  const size_t offsets = cuda::LayOutLaunch(*kernel).has_vectors ? 2 : 1;
  for (const LaunchData& data : launches) {
    const LaunchData expected = RunReference(with_terms, data);
    for (size_t offset = 0; offset < offsets && !testing::Test::HasFailure(); ++offset) {
      SCOPED_TRACE(testing::Message() << "inputs at offset " << offset);
      cuda::ExpectEquivalent(
          *kernel, cuda::RunKernel(*executable, *kernel, data, {deterministic, offset}), expected);
    }
  }
}

}  // namespace tracejit::cpu

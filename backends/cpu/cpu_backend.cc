#include "backends/cpu/cpu_backend.h"

#include <cpuid.h>

#include <array>
#include <cstring>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "backends/cpu/cpu_executable.h"
#include "backends/cpu/elements.h"
#include "backends/cpu/memory/allocator.h"
#include "backends/cpu/routines/routines.h"
#include "backends/cpu/simd/instruction_set.h"
#include "backends/cpu/threads/thread_pool.h"
#include "backends/disk_cache/disk_cache.h"
#include "backends/llvm/compiler.h"
#include "backends/llvm/linker.h"

namespace tracejit::cpu {
namespace {

class CpuBackend : public Backend {
 public:
  static CpuBackend& Get() {
    static auto* backend = new CpuBackend;
    return *backend;
  }

  ThreadPool& pool() { return pool_; }

  Ref<Buffer> Allocate(Type type, size_t count) override {
    return Allocator::Get().Allocate(type, count);
  }
  void TrimMemory() override { Allocator::Get().Trim(); }

  MemoryUse memory_use() const override {
    MemoryUse use = Allocator::Get().memory_use();
    use.code_bytes = codegen::LinkedCode::live_bytes();
    return use;
  }

  bool is_host() const override { return true; }
  void Upload(Buffer& target, size_t offset, const void* source, size_t size) override {
    CopyBytes(pool_, static_cast<std::byte*>(target.data()) + offset, source, size);
  }
  void Download(void* target, const Buffer& source, size_t offset, size_t size) override {
    CopyBytes(pool_, target, static_cast<const std::byte*>(source.data()) + offset, size);
  }
  void Initialize(const BufferSetup& setup) override { RunSetup(pool_, setup); }

  std::shared_ptr<Executable> Load(std::shared_ptr<const Kernel> kernel) override {
    // A profile is to show the code that a hot kernel ends up with.
    const CodeOptions options = {.thorough = Contains(*kernel, Op::kMark)};
    return MakeExecutable(std::move(kernel), pool_, &DiskCache::Get(), options);
  }
  void Run(const Routine& routine, absl::Span<const Buffer* const> inputs,
           Buffer& output) override {
    RunRoutine(routine, inputs, output, pool_);
  }
  void RunProducts(const Routine& routine, absl::Span<const ProductCall> calls) override {
    cpu::RunProducts(routine, calls, pool_);
  }

  void Synchronize() override {}

  // Sixteen lanes of this stay in a core's second-level cache.
  size_t scratch_budget() const override { return size_t{32} << 10; }

 private:
  ThreadPool pool_;
};

std::string ProcessorName() {
  constexpr unsigned kFirstNameLeaf = 0x80000002;
  std::array<unsigned, 12> words = {};
  for (unsigned leaf = 0; leaf < 3; ++leaf) {
    unsigned* at = &words[size_t{4} * leaf];
    if (__get_cpuid(kFirstNameLeaf + leaf, at, at + 1, at + 2, at + 3) == 0) return "x86-64";
  }
  std::array<char, sizeof(words) + 1> text = {};
  std::memcpy(text.data(), words.data(), sizeof(words));
  return std::string(absl::StripAsciiWhitespace(text.data()));
}

}  // namespace

Backend& GetCpuBackend() { return CpuBackend::Get(); }

ThreadPool& Pool() { return CpuBackend::Get().pool(); }

int ThreadCount() { return Pool().thread_count(); }

void SetThreadCount(int count) { Pool().Resize(count); }

std::string DescribeHost() {
  constexpr std::array kExtensions = {"SSE2", "AVX2", "AVX-512"};
  return absl::StrCat(ProcessorName(), ", ", kExtensions[static_cast<size_t>(HostInstructionSet())],
                      ", LLVM ", codegen::LlvmVersion());
}

}  // namespace tracejit::cpu

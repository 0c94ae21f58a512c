#include "backends/cpu/compiler/compiled_kernel.h"

#include <chrono>
#include <optional>

#include "absl/strings/str_cat.h"
#include "backends/cpu/compiler/source_digest.h"
#include "backends/cpu/threads/float_environment.h"
#include "backends/llvm/compiler.h"
#include "ir/base/error.h"

namespace tracejit::cpu {
namespace {

using Clock = std::chrono::steady_clock;

double Milliseconds(Clock::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

codegen::Machine MachineFor(const CodeLayout& layout) {
  codegen::Machine machine = {.triple = "x86_64-unknown-linux-gnu", .optimize = layout.optimize};
  switch (layout.options.instructions) {
    case InstructionSet::kBaseline: machine.processor = "x86-64"; break;
    case InstructionSet::kAvx2:
      machine.processor = "x86-64-v3";
      machine.features = "+fast-gather";
      break;
    case InstructionSet::kAvx512:
      machine.processor = "x86-64-v4";
      machine.features = "-prefer-256-bit";
      break;
  }
  return machine;
}

std::string CacheKey(const Kernel& kernel, CodeOptions options) {
  const auto [high, low] = Fingerprint(kernel);
  return absl::StrCat("cpu ", static_cast<int>(options.instructions),
                      options.ordered ? " ordered" : "", " llvm ", codegen::LlvmVersion(),
                      " sources ", kSourceDigest, " kernel ", high, " ", low);
}

}  // namespace

CompiledKernel::CompiledKernel(const Kernel& kernel, const std::string& object,
                               const CodeLayout& layout)
    : code_(object, kEntryName, absl::StrCat(absl::Hex(Fingerprint(kernel)[0], absl::kZeroPad16))),
      scratch_bytes_(layout.frame_bytes) {}

std::unique_ptr<CompiledKernel> CompiledKernel::Compile(const Kernel& kernel, CodeOptions options,
                                                        DiskCache* cache) {
  const DefaultFloatEnvironment environment;
  const Clock::time_point start = Clock::now();
  Clock::time_point emitted;
  const CodeLayout layout = LayOutCode(kernel, options);
  const std::string object =
      codegen::Compile(MachineFor(layout), codegen::Output::kObject, [&](llvm::Module& module) {
        EmitHostModule(kernel, layout, module);
        emitted = Clock::now();
      });
  std::unique_ptr<CompiledKernel> code(new CompiledKernel(kernel, object, layout));
  if (cache != nullptr) cache->Write(CacheKey(kernel, options), object);
  code->origin_.codegen_ms = Milliseconds(emitted - start);
  code->origin_.compile_ms = Milliseconds(Clock::now() - emitted);
  return code;
}

std::unique_ptr<CompiledKernel> CompiledKernel::Find(const Kernel& kernel, CodeOptions options,
                                                     DiskCache& cache) {
  const Clock::time_point start = Clock::now();
  const std::optional<std::string> object = cache.Read(CacheKey(kernel, options));
  if (!object) return nullptr;
  std::unique_ptr<CompiledKernel> code;
  try {
    code.reset(new CompiledKernel(kernel, *object, LayOutCode(kernel, options)));
  } catch (const Error&) {
    return nullptr;  // Compiling replaces the entry, or else meets the same error.
  }
  code->origin_.from_disk = true;
  code->origin_.compile_ms = Milliseconds(Clock::now() - start);
  return code;
}

std::string CompiledKernel::Listing(const Kernel& kernel, CodeOptions options) {
  const CodeLayout layout = LayOutCode(kernel, options);
  return codegen::Compile(MachineFor(layout), codegen::Output::kListing,
                          [&](llvm::Module& module) { EmitHostModule(kernel, layout, module); });
}

}  // namespace tracejit::cpu

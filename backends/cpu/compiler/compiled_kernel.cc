#include "backends/cpu/compiler/compiled_kernel.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "backends/cpu/background.h"
#include "backends/cpu/compiler/source_digest.h"
#include "backends/cpu/products/products.h"
#include "backends/cpu/regroup.h"
#include "backends/cpu/threads/float_environment.h"
#include "backends/llvm/compiler.h"
#include "ir/base/error.h"

namespace tracejit::cpu {
namespace {

using Clock = std::chrono::steady_clock;

double Milliseconds(Clock::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

codegen::Machine MachineFor(CodeOptions options, bool optimize) {
  codegen::Machine machine = {.triple = "x86_64-unknown-linux-gnu", .optimize = optimize};
  switch (options.instructions) {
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
  return absl::StrCat(
      "cpu ", static_cast<int>(options.instructions), options.ordered ? " ordered" : "",
      options.has_slow_gathers ? " slow gathers" : "", " llvm ", codegen::LlvmVersion(),
      " sources ", kSourceDigest, " kernel ", high, " ", low);
}

// An entry of the cache: a byte that says whether it is thorough, and each object after its size.
std::string Pack(bool thorough, const std::vector<std::string>& objects) {
  std::string entry(1, thorough ? 1 : 0);
  for (const std::string& object : objects) absl::StrAppend(&entry, object.size(), " ", object);
  return entry;
}

// Gives none if the entry is malformed.
std::vector<std::string> Unpack(absl::string_view entry, bool& thorough) {
  if (entry.empty()) return {};
  thorough = entry[0] != 0;
  std::vector<std::string> objects;
  for (entry.remove_prefix(1); !entry.empty(); entry.remove_prefix(objects.back().size())) {
    const size_t space = entry.find(' ');
    size_t size = 0;
    if (space == entry.npos || !absl::SimpleAtoi(entry.substr(0, space), &size)) return {};
    entry.remove_prefix(space + 1);
    objects.emplace_back(entry.substr(0, size));
  }
  return objects;
}

codegen::LinkedCode::Imports RuntimeFunctions() {
  codegen::LinkedCode::Imports imports = {{kRegroupName, reinterpret_cast<void*>(&RegroupLanes)},
                                          {kRestoreName, reinterpret_cast<void*>(&RestoreLanes)}};
  for (const auto [name, run] : kProductRoutines)
    imports.emplace_back(name, reinterpret_cast<void*>(run));
  return imports;
}

// The first of the shards.
Shard ChooseShards(const CodeLayout& layout, int threads) {
  std::array<size_t, 2> units = {};  // Like CodeLayout::sizes.
  const auto add = [&](const BodyLayout& body) {
    for (const uint32_t depth : body.loop_depths) ++units[depth >= layout.optimized_depth ? 1 : 0];
  };
  add(layout.body);
  std::ranges::for_each(layout.functions, add);
  const auto count = [&](bool optimized) {
    return std::min(units[optimized],
                    ShardCount(CompileNanoseconds(layout.sizes[optimized], optimized), threads));
  };
  return {.count = count(true) + count(false), .optimized = count(true)};
}

}  // namespace

CompiledKernel::CompiledKernel(const Kernel& kernel, const std::vector<std::string>& objects,
                               const CodeLayout& layout)
    : code_(objects, kEntryName, absl::StrCat(absl::Hex(Fingerprint(kernel)[0], absl::kZeroPad16)),
            RuntimeFunctions()),
      needs_{layout.frame_bytes, layout.group()},
      is_best_(layout.is_best) {}

std::unique_ptr<CompiledKernel> CompiledKernel::Compile(const Kernel& kernel, CodeOptions options,
                                                        DiskCache* cache, int threads) {
  const Clock::time_point start = Clock::now();
  Clock::time_point emitted;
  const CodeLayout layout = LayOutCode(kernel, options);
  const Shard first = ChooseShards(layout, threads);
  std::vector<std::string> objects(first.count);
  RunTogether(objects.size(), threads, [&](size_t number) {
    const DefaultFloatEnvironment environment;
    objects[number] = codegen::Compile(
        MachineFor(options, number < first.optimized), codegen::Output::kObject,
        [&](llvm::Module& module) {
          EmitHostModule(kernel, layout, {number, first.count, first.optimized}, module);
          if (number == 0) emitted = Clock::now();
        });
  });
  std::unique_ptr<CompiledKernel> code(new CompiledKernel(kernel, objects, layout));
  if (cache != nullptr) cache->Write(CacheKey(kernel, options), Pack(options.thorough, objects));
  code->origin_.codegen_ms = Milliseconds(emitted - start);
  code->origin_.compile_ms = Milliseconds(Clock::now() - emitted);
  return code;
}

std::unique_ptr<CompiledKernel> CompiledKernel::Find(const Kernel& kernel, CodeOptions options,
                                                     DiskCache& cache) {
  const Clock::time_point start = Clock::now();
  const std::optional<std::string> entry = cache.Read(CacheKey(kernel, options));
  if (!entry) return nullptr;
  const std::vector<std::string> objects = Unpack(*entry, options.thorough);
  std::unique_ptr<CompiledKernel> code;
  try {
    code.reset(new CompiledKernel(kernel, objects, LayOutCode(kernel, options)));
  } catch (const Error&) {
    return nullptr;  // Compiling replaces the entry, or else meets the same error.
  }
  code->origin_.from_disk = true;
  code->origin_.compile_ms = Milliseconds(Clock::now() - start);
  return code;
}

std::string CompiledKernel::Listing(const Kernel& kernel, CodeOptions options) {
  const CodeLayout layout = LayOutCode(kernel, options);
  return codegen::Compile(
      MachineFor(options, /*optimize=*/true), codegen::Output::kListing,
      [&](llvm::Module& module) { EmitHostModule(kernel, layout, {}, module); });
}

}  // namespace tracejit::cpu

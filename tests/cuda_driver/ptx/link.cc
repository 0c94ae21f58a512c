#include "tests/cuda_driver/ptx/link.h"

#include <algorithm>
#include <vector>

#include "tests/cuda_driver/fault.h"
#include "tests/cuda_driver/ptx/kernel_memory.h"

namespace cuda_stand_in {
namespace {

enum class Progress { kUnseen, kOpen, kDone };

void SortAndDeduplicate(std::vector<uint32_t>& indices) {
  std::sort(indices.begin(), indices.end());
  indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
}

void Close(Program& program, uint32_t index, std::vector<Progress>& progress) {
  Function& function = program.functions[index];
  if (progress[index] == Progress::kDone) return;
  if (progress[index] == Progress::kOpen) {
    Fail(CUDA_ERROR_INVALID_PTX, function.name, " is recursive, which the stand-in cannot run");
  }
  progress[index] = Progress::kOpen;
  SortAndDeduplicate(function.callees);
  for (const uint32_t callee_index : function.callees) {
    Close(program, callee_index, progress);
    const Function& callee = program.functions[callee_index];
    function.variables.insert(function.variables.end(), callee.variables.begin(),
                              callee.variables.end());
    function.has_read_only_loads |= callee.has_read_only_loads;
  }
  SortAndDeduplicate(function.variables);
  progress[index] = Progress::kDone;
}

void CheckCall(const Program& program, const Call& call) {
  const Function& callee = program.functions[call.callee];
  if (!callee.defined || callee.is_kernel) {
    Fail(CUDA_ERROR_INVALID_PTX, "unresolved function ", callee.name);
  }
  const auto same_sizes = [&](const std::vector<uint32_t>& a, const std::vector<uint32_t>& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), [&](uint32_t i, uint32_t j) {
      return program.variables[i].size == program.variables[j].size;
    });
  };
  if (!same_sizes(call.arguments, callee.parameters) || !same_sizes(call.results, callee.results)) {
    Fail(CUDA_ERROR_INVALID_PTX, "a call does not match the signature of ", callee.name);
  }
}

void CheckLimit(const Function& kernel, const char* what, uint64_t bytes, uint64_t limit) {
  if (bytes > limit) {
    Fail(CUDA_ERROR_INVALID_PTX, kernel.name, " uses ", bytes, " bytes of ", what,
         ", and the limit is ", limit);
  }
}

void CheckKernel(const Program& program, const Function& kernel) {
  uint64_t parameter_bytes = 0;
  for (const uint32_t index : kernel.parameters) {
    const Variable& parameter = program.variables[index];
    parameter_bytes += -parameter_bytes % parameter.alignment + parameter.size;
  }
  CheckLimit(kernel, "parameters", parameter_bytes, program.version >= 81 ? 32764 : 4096);
  CheckLimit(kernel, "shared memory", BytesInSpace(program, kernel, Space::kShared), 48 << 10);
  CheckLimit(kernel, "local memory", BytesInSpace(program, kernel, Space::kLocal), 512 << 10);
}

}  // namespace

void Link(Program& program) {
  for (const Call& call : program.calls) CheckCall(program, call);
  std::vector<Progress> progress(program.functions.size(), Progress::kUnseen);
  for (uint32_t index = 0; index < program.functions.size(); ++index) {
    Close(program, index, progress);
    if (program.functions[index].is_kernel) CheckKernel(program, program.functions[index]);
  }
}

}  // namespace cuda_stand_in

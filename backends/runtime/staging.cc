#include "backends/runtime/staging.h"

#include <vector>

#include "backends/registry.h"
#include "ir/base/ref.h"
#include "ir/base/type.h"

namespace tracejit::runtime {

void RunOnHost(Backend& device, const Routine& routine, absl::Span<const Buffer* const> inputs,
               Buffer& output) {
  if (routine.output_width() == 0) return;
  Backend& host = GetBackend(BackendId::kCpu);
  std::vector<Ref<Buffer>> owners;
  std::vector<const Buffer*> copies;
  for (const Buffer* input : inputs) {
    owners.push_back(host.Allocate(routine.type, input->size() / SizeOf(routine.type)));
    device.Download(owners.back()->data(), *input, 0, input->size());
    copies.push_back(owners.back().get());
  }
  const Ref<Buffer> result = host.Allocate(routine.output_type(), routine.output_width());
  host.Run(routine, copies, *result);
  device.Upload(output, 0, result->data(), result->size());
}

}  // namespace tracejit::runtime

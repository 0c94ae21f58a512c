// Names compiled code for `perf`, which looks up unknown addresses in /tmp/perf-PID.map.

#ifndef BACKENDS_LLVM_PERF_MAP_H_
#define BACKENDS_LLVM_PERF_MAP_H_

namespace llvm::orc {
class ObjectLinkingLayer;
}  // namespace llvm::orc

namespace tracejit::codegen {

// If TRACEJIT_PERF_MAP is set and neither empty nor 0, each function that `layer` links from now on
// is listed as "tracejit::LABEL::symbol". LABEL is the name of its JITDylib up to any space. A file
// that cannot be written is no error.
void NameCodeForPerf(llvm::orc::ObjectLinkingLayer& layer);

}  // namespace tracejit::codegen

#endif  // BACKENDS_LLVM_PERF_MAP_H_

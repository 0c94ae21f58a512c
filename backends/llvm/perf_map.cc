#include "backends/llvm/perf_map.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"

namespace tracejit::codegen {
namespace {

namespace jitlink = llvm::jitlink;
namespace orc = llvm::orc;

// The file is opened anew each time: a forked child has its own, and Python may write it too.
void AppendToMap(const std::string& lines) {
  const std::string path = absl::StrCat("/tmp/perf-", getpid(), ".map");
  const int file =
      open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
  if (file < 0) return;
  // Anyone could have made a file of that name.
  struct stat status = {};
  if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid()) {
    [[maybe_unused]] const ssize_t written = write(file, lines.data(), lines.size());
  }
  close(file);
}

class PerfMapPlugin : public orc::ObjectLinkingLayer::Plugin {
 public:
  void modifyPassConfig(orc::MaterializationResponsibility& unit, jitlink::LinkGraph& /*graph*/,
                        jitlink::PassConfiguration& passes) override {
    const std::string& name = unit.getTargetJITDylib().getName();
    // The assembler has resolved the calls within an object, so their symbols look unused.
    passes.PrePrunePasses.emplace_back(jitlink::markAllSymbolsLive);
    passes.PostFixupPasses.emplace_back(
        [label = name.substr(0, name.find(' '))](jitlink::LinkGraph& graph) {
          std::string lines;
          for (const jitlink::Symbol* symbol : graph.defined_symbols()) {
            if (!symbol->isCallable() || !symbol->hasName()) continue;
            absl::StrAppend(&lines, absl::Hex(symbol->getAddress().getValue()), " ",
                            absl::Hex(symbol->getSize()), " tracejit::", label,
                            "::", (*symbol->getName()).str(), "\n");
          }
          AppendToMap(lines);
          return llvm::Error::success();
        });
  }

  // The format has no way to take a name back.
  llvm::Error notifyFailed(orc::MaterializationResponsibility& /*unit*/) override {
    return llvm::Error::success();
  }
  llvm::Error notifyRemovingResources(orc::JITDylib& /*library*/,
                                      orc::ResourceKey /*key*/) override {
    return llvm::Error::success();
  }
  void notifyTransferringResources(orc::JITDylib& /*library*/, orc::ResourceKey /*to*/,
                                   orc::ResourceKey /*from*/) override {}
};

}  // namespace

void NameCodeForPerf(orc::ObjectLinkingLayer& layer) {
  const char* value = std::getenv("TRACEJIT_PERF_MAP");
  const std::string_view setting = value == nullptr ? "" : value;
  if (!setting.empty() && setting != "0") layer.addPlugin(std::make_shared<PerfMapPlugin>());
}

}  // namespace tracejit::codegen

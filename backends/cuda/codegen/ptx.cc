#include "backends/cuda/codegen/ptx.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "backends/llvm/builder.h"
#include "backends/llvm/compiler.h"
#include "llvm/IR/OptBisect.h"

namespace tracejit::cuda {
namespace {

// These passes take time that is quadratic or worse in the length of a block, and the driver's
// compiler simplifies addresses anyway.
class SkipSlowPasses : public llvm::OptPassGate {
 public:
  bool isEnabled() const override { return true; }
  bool shouldRunPass(llvm::StringRef name, llvm::StringRef /*description*/) const override {
    return name != "slsr" && name != "nary-reassociate";
  }
};

}  // namespace

Architecture ChooseArchitecture(int sm, int driver_version) {
  struct Release {
    Architecture architecture;
    int driver_version;
  };
  // Each has the oldest PTX that knows it. A driver compiles PTX for any later device too.
  constexpr auto kReleases = std::to_array<Release>({
      {{75, 70}, 11000},
      {{80, 70}, 11000},
      {{86, 71}, 11010},
      {{89, 78}, 11080},
      {{90, 78}, 11080},
      {{90, 81}, 12010},  // For vector atomics.
      {{100, 86}, 12070},
      {{120, 87}, 12080},
  });
  Architecture chosen;
  for (const Release& release : kReleases) {
    if (release.architecture.sm <= sm && release.driver_version <= driver_version) {
      chosen = release.architecture;
    }
  }
  return chosen;
}

std::string EmitPtx(Architecture architecture, Emit emit) {
  const codegen::Machine machine = {.triple = "nvptx64-nvidia-cuda",
                                    .processor = absl::StrCat("sm_", architecture.sm),
                                    .features = absl::StrCat("+ptx", architecture.ptx)};
  return codegen::Compile(machine, codegen::Output::kAssembly, [&](llvm::Module& module) {
    static auto* gate = new SkipSlowPasses;
    module.getContext().setOptPassGate(*gate);
    codegen::Builder builder(module);
    Gpu gpu(builder, architecture);
    emit(gpu);
  });
}

}  // namespace tracejit::cuda

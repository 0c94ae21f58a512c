#include "backends/llvm/compiler.h"

#include <iterator>
#include <memory>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "backends/llvm/fork_guard.h"
#include "backends/llvm/reserve.h"
#include "ir/base/error.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Scalar.h"
#include "llvm/Transforms/Utils.h"

namespace tracejit::codegen {
namespace {

void InitializeTargets() {
  [[maybe_unused]] static const bool done = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    // These passes take long and do nothing for kernels, whose order is already a good schedule.
    // LLVM is linked privately, so nobody else sees its options.
    const std::vector<const char*> options = {"tracejit", "-enable-misched=false", "-disable-lsr"};
    return llvm::cl::ParseCommandLineOptions(static_cast<int>(options.size()), options.data(), "",
                                             &llvm::nulls());
  }();
}

// Setting up a TargetMachine costs as much as compiling a small kernel, and each serves one thread
// at a time.
class MachinePool {
 public:
  static MachinePool& Get() {
    static auto* pool = new MachinePool;
    return *pool;
  }

  std::unique_ptr<llvm::TargetMachine> Take(const Machine& machine) {
    const std::lock_guard lock(mutex_);
    for (auto entry = idle_.begin(); entry != idle_.end(); ++entry) {
      if (entry->first != machine) continue;
      std::unique_ptr<llvm::TargetMachine> found = std::move(entry->second);
      idle_.erase(entry);
      return found;
    }
    return Create(machine);
  }

  void Return(const Machine& machine, std::unique_ptr<llvm::TargetMachine> target) {
    const std::lock_guard lock(mutex_);
    idle_.emplace_back(machine, std::move(target));
  }

 private:
  static std::unique_ptr<llvm::TargetMachine> Create(const Machine& machine) {
    const llvm::Triple triple(machine.triple);
    std::string error;
    const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
    if (target == nullptr) FailInternal("LLVM has no target ", machine.triple, ": ", error);
    llvm::TargetOptions options;
    options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
    return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
        triple, machine.processor, machine.features, options, llvm::Reloc::PIC_,
        llvm::CodeModel::Small,
        machine.optimize ? llvm::CodeGenOptLevel::Less : llvm::CodeGenOptLevel::None));
  }

  std::mutex mutex_;
  std::vector<std::pair<Machine, std::unique_ptr<llvm::TargetMachine>>> idle_;
};

// Runs between functions, so that a fork or an exit need not wait for a whole huge kernel, and so
// that the rest is dropped once memory is short.
class PausePass : public llvm::FunctionPass {
 public:
  PausePass() : FunctionPass(id_) {}
  llvm::StringRef getPassName() const override { return "Pause"; }
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override { usage.setPreservesAll(); }
  bool runOnFunction(llvm::Function& function) override {
    ForkGuard::Pause();
    if (!Reserve::is_short() || function.hasAvailableExternallyLinkage()) return false;
    // No machine code is made for this linkage.
    for (auto next = std::next(function.getIterator()); next != function.getParent()->end();
         ++next) {
      if (!next->isDeclaration()) next->setLinkage(llvm::Function::AvailableExternallyLinkage);
    }
    return false;
  }

 private:
  static inline char id_ = 0;
};

void RecordDiagnostic(const llvm::DiagnosticInfo* info, void* errors) {
  if (info->getSeverity() != llvm::DS_Error) return;
  llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
  llvm::DiagnosticPrinterRawOStream printer(stream);
  info->print(printer);
}

struct Job {
  std::string errors;
  llvm::SmallString<0> result;
  llvm::raw_svector_ostream stream{result};
  std::unique_ptr<llvm::TargetMachine> target;
  llvm::LLVMContext context;
  llvm::Module module{"kernel", context};
  llvm::legacy::PassManager passes;
};

// Kernels come folded, numbered and hoisted, so LLVM's optimiser would find little to repay it.
void Translate(Job& job, Output output) {
  job.passes.add(llvm::createPromoteMemoryToRegisterPass());
  job.passes.add(llvm::createDeadCodeEliminationPass());
  job.passes.add(new PausePass);
  const auto type = output == Output::kObject ? llvm::CodeGenFileType::ObjectFile
                                              : llvm::CodeGenFileType::AssemblyFile;
  if (job.target->addPassesToEmitFile(job.passes, job.stream, nullptr, type)) {
    FailInternal("LLVM cannot write code for ", job.target->getTargetTriple().str());
  }
  job.passes.add(new PausePass);
  job.passes.run(job.module);
}

}  // namespace

void InstallErrorHandlers() {
  [[maybe_unused]] static const bool done = [] {
    llvm::install_fatal_error_handler(
        [](void*, const char* reason, bool) { FailInternal("LLVM failed: ", reason); });
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
    return true;
  }();
}

std::string Compile(const Machine& machine, Output output,
                    const std::function<void(llvm::Module&)>& emit) try {
  const ForkGuard guard;
  const Reserve reserve;
  Reserve::Check();
  InstallErrorHandlers();
  InitializeTargets();
  std::unique_ptr<llvm::TargetMachine> target = MachinePool::Get().Take(machine);
  // An exception that has crossed LLVM leaves its objects in no state to be destroyed, and they are
  // leaked instead.
  Job* job = new Job;
  job->context.setDiagnosticHandlerCallBack(RecordDiagnostic, &job->errors);
  job->context.setDiscardValueNames(output == Output::kObject);
  job->target = std::move(target);
  job->module.setTargetTriple(job->target->getTargetTriple());
  job->module.setDataLayout(job->target->createDataLayout());
  try {
    emit(job->module);
    Reserve::Check();
  } catch (const ShortOfMemory&) {
    delete job;
    throw;
  }
  llvm::raw_string_ostream errors(job->errors);
  if (!llvm::verifyModule(job->module, &errors)) {
    if (output == Output::kListing) {
      job->module.print(job->stream, nullptr);
    } else {
      Translate(*job, output);
    }
  }

  target = std::move(job->target);
  std::unique_ptr<Job> finished(job);
  Reserve::Check();
  if (!job->errors.empty()) FailInternal("LLVM rejected a kernel: ", job->errors);
  std::string result(job->result);
  finished.reset();
  MachinePool::Get().Return(machine, std::move(target));
  return result;
} catch (const std::bad_alloc&) {
  Fail(ErrorKind::kMemory, "tracejit: out of memory while compiling a kernel. Free some arrays, ",
       "or evaluate more often so that kernels are smaller.");
}

const char* LlvmVersion() { return LLVM_VERSION_STRING; }

}  // namespace tracejit::codegen

#include "backends/llvm/linker.h"

#include <atomic>
#include <cmath>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "backends/llvm/compiler.h"
#include "backends/llvm/fork_guard.h"
#include "backends/llvm/perf_map.h"
#include "backends/llvm/reserve.h"
#include "ir/base/error.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/Core.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"

namespace tracejit::codegen {
namespace {

namespace orc = llvm::orc;

std::atomic<size_t> loaded_bytes = 0;

void Check(llvm::Error error, std::string_view detail = "") {
  if (!error) return;
  const std::string message = llvm::toString(std::move(error));
  const bool memory = detail.find(std::strerror(ENOMEM)) != std::string_view::npos;
  Fail(memory ? ErrorKind::kMemory : ErrorKind::kRuntime,
       "tracejit: could not load a compiled kernel: ", std::string(detail), message,
       ". The interpreter needs no executable memory.");
}

template <typename T>
T Unwrap(llvm::Expected<T> value) {
  Check(value.takeError());
  return std::move(*value);
}

float ExtendHalf(_Float16 x) { return x; }
_Float16 TruncateToHalf(float x) { return static_cast<_Float16>(x); }

class Session {
 public:
  static Session& Get() {
    static auto* session = new Session;
    return *session;
  }

  std::pair<orc::JITDylib*, void*> Link(const std::vector<std::string>& objects,
                                        std::string_view symbol, std::string_view label,
                                        const LinkedCode::Imports& imports) {
    const std::lock_guard lock(mutex_);
    reported_.clear();
    orc::JITDylib& library =
        session_.createBareJITDylib(std::string(label) + " " + std::to_string(library_count_++));
    library.addToLinkOrder(runtime_);
    orc::SymbolMap symbols;
    for (const auto& [name, address] : imports) {
      symbols[session_.intern(name)] = {orc::ExecutorAddr::fromPtr(address),
                                        llvm::JITSymbolFlags::Exported};
    }
    llvm::Error error = library.define(orc::absoluteSymbols(std::move(symbols)));
    for (const std::string& object : objects) {
      if (!error) error = layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(object));
    }
    if (!error) {
      auto found = session_.lookup({&library}, llvm::StringRef(symbol));
      if (found) return {&library, found->getAddress().toPtr<void*>()};
      error = found.takeError();
    }
    llvm::consumeError(session_.removeJITDylib(library));
    Check(std::move(error), reported_);
    return {};
  }

  void Unlink(orc::JITDylib& library) {
    const std::lock_guard lock(mutex_);
    llvm::consumeError(session_.removeJITDylib(library));
    session_.getSymbolStringPool()->clearDeadEntries();
  }

 private:
  Session()
      : session_(Unwrap(orc::SelfExecutorProcessControl::Create())),
        layer_(session_),
        runtime_(session_.createBareJITDylib("runtime")) {
    session_.setErrorReporter(
        [this](llvm::Error error) { reported_ += llvm::toString(std::move(error)) + "; "; });
    NameCodeForPerf(layer_);
    // What LLVM calls on processors without FMA, SSE4.1 or F16C, and for long copies.
    orc::SymbolMap symbols;
    const auto add = [&](const char* name, auto* function) {
      symbols[session_.intern(name)] = {orc::ExecutorAddr::fromPtr(function),
                                        llvm::JITSymbolFlags::Exported};
    };
    using Unary = double(double);
    add("fmaf", &fmaf);
    add("fma", static_cast<double (*)(double, double, double)>(&fma));
    add("floorf", &floorf);
    add("floor", static_cast<Unary*>(&floor));
    add("ceilf", &ceilf);
    add("ceil", static_cast<Unary*>(&ceil));
    add("truncf", &truncf);
    add("trunc", static_cast<Unary*>(&trunc));
    add("rintf", &rintf);
    add("rint", static_cast<Unary*>(&rint));
    add("__extendhfsf2", &ExtendHalf);
    add("__truncsfhf2", &TruncateToHalf);
    add("memcpy", &memcpy);
    add("memset", &memset);
    Check(runtime_.define(orc::absoluteSymbols(std::move(symbols))));
  }

  std::mutex mutex_;
  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  orc::JITDylib& runtime_;
  std::string reported_;
  uint64_t library_count_ = 0;
};

}  // namespace

LinkedCode::LinkedCode(const std::vector<std::string>& objects, std::string_view symbol,
                       std::string_view label, const Imports& imports) {
  for (const std::string& object : objects) size_ += object.size();
  const ForkGuard guard;
  const Reserve reserve;
  Reserve::Check();
  InstallErrorHandlers();
  std::tie(library_, entry_) = Session::Get().Link(objects, symbol, label, imports);
  loaded_bytes += size_;
}

LinkedCode::~LinkedCode() {
  loaded_bytes -= size_;
  if (ForkGuard::exiting()) return;
  try {
    const ForkGuard guard;
    const Reserve reserve;
    Session::Get().Unlink(*library_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Unlinking allocates. Without memory for that, the code stays mapped.
  }
}

size_t LinkedCode::live_bytes() { return loaded_bytes; }

}  // namespace tracejit::codegen

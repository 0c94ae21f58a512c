#include "backends/llvm/compiler.h"

#include <cstdint>
#include <string>

#include "backends/llvm/builder.h"
#include "backends/llvm/linker.h"
#include "gtest/gtest.h"
#include "ir/base/error.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace tracejit::codegen {
namespace {

// Compiles `int32_t f(int32_t)`.
std::string CompileFunction(llvm::function_ref<void(Builder&, Value*)> body,
                            const std::string& triple = "x86_64-unknown-linux-gnu") {
  return Compile(
      {.triple = triple, .processor = "x86-64"}, Output::kObject, [&](llvm::Module& module) {
        Builder b(module);
        llvm::Function* function = b.BeginFunction("f", b.getInt32Ty(), {b.getInt32Ty()});
        function->setLinkage(llvm::Function::ExternalLinkage);
        body(b, function->getArg(0));
      });
}

void Square(Builder& b, Value* x) { b.CreateRet(b.CreateMul(x, x)); }

int32_t SquareOf(int32_t x) {
  const LinkedCode code({CompileFunction(Square)}, "f");
  return reinterpret_cast<int32_t (*)(int32_t)>(code.entry())(x);
}

TEST(CompilerTest, CodeRuns) { EXPECT_EQ(SquareOf(-12), 144); }

TEST(CompilerTest, FailuresAreExceptionsAndLeaveItUsable) {
  const auto no_return = [](Builder&, Value*) {};
  const auto needs_another_processor = [](Builder& b, Value* x) {
    b.CreateRet(b.CreateIntrinsic(
        b.getInt32Ty(), llvm::Intrinsic::lookupIntrinsicID("llvm.x86.bmi.pdep.32"), {x, x}));
  };
  EXPECT_THROW(CompileFunction(Square, "nonsense"), Error);
  EXPECT_THROW(CompileFunction(no_return), Error);
  {
#ifdef __SANITIZE_ADDRESS__
    // A fatal error inside LLVM leaves objects that cannot be destroyed.
    const __lsan::ScopedDisabler leaks_are_expected;
#endif
    EXPECT_THROW(CompileFunction(needs_another_processor), Error);
  }
  EXPECT_EQ(SquareOf(3), 9);
}

TEST(LinkerTest, FailuresAreExceptionsAndLeaveItUsable) {
  const auto calls_a_stranger = [](Builder& b, Value* x) {
    llvm::Module* module = b.function()->getParent();
    b.CreateRet(b.CreateCall(
        module->getOrInsertFunction("stranger", b.function()->getFunctionType()), {x}));
  };
  EXPECT_THROW(LinkedCode({"not an object"}, "f"), Error);
  EXPECT_THROW(LinkedCode({CompileFunction(Square)}, "g"), Error);
  EXPECT_THROW(LinkedCode({CompileFunction(calls_a_stranger)}, "f"), Error);
  EXPECT_EQ(SquareOf(4), 16);
  EXPECT_EQ(LinkedCode::live_bytes(), 0);
}

}  // namespace
}  // namespace tracejit::codegen

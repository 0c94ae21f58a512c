// What needs the shared library: it loads without Python, finds Embree, and keeps its insides.

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>

#include "tests/cpp/testing.h"

namespace tracejit::test {
namespace {

TEST(Library, ItLendsTheProgramNothingOfItsOwn) {
  EXPECT_EQ(dlsym(RTLD_DEFAULT, "Py_IsInitialized"), nullptr);
  void* library = dlopen("libtracejit.so", RTLD_NOW | RTLD_NOLOAD);
  ASSERT_NE(library, nullptr);
  EXPECT_NE(dlsym(library, "tracejit_call"), nullptr);
  for (const char* name : {"__wrap_malloc", "LLVMContextCreate", "_Znwm", "__cxa_throw",
                           "_Unwind_Resume", "PyInit__core"}) {
    EXPECT_EQ(dlsym(library, name), nullptr) << name;
  }
}

TEST(Library, OtherHeadersAreRefusedByName) {
  EXPECT_THAT(([] { detail::Find<"add", "0.0.9 (revision 1)">(); }),
              Fails(ErrorCode::kRuntime, "they are those of 0.0.9 (revision 1), and "));
  EXPECT_THAT([] { detail::Invoke<"unheard_of">(); },
              Fails(ErrorCode::kRuntime, "no function 'unheard_of'"));
  EXPECT_THAT([] { detail::Invoke<"add">(1); }, Fails(ErrorCode::kRuntime, "do not match"));
  EXPECT_THAT([] { detail::Invoke<"add">(1, 2, 3); }, Fails(ErrorCode::kRuntime, "do not match"));
}

TEST(Library, ExceptionsCrossBetweenTheTwoRuntimes) {
  const auto fail = [] { throw std::domain_error("mine"); };
  EXPECT_THAT(([&] { if_stmt(Bool{true, false}, fail); }),
              testing::ThrowsMessage<std::domain_error>("mine"));
  EXPECT_THAT([] { Float()[1]; }, Fails(ErrorCode::kIndex, "lane 1"));
  EXPECT_EQ(std::uncaught_exceptions(), 0);
}

TEST(Library, ItCompilesKernels) {
  const ScopedFlag compiled(JitFlag::kForceCompiler, true);
  EXPECT_THAT(sum(square(arange<Float>(100))), Holds({328350}));
}

// Whether evaluation, index arithmetic and derivatives work.
bool Works() {
  Float x = {1, 2};
  enable_grad(x);
  backward(square(gather<Float>(x, 1 - arange<UInt32>(2))));
  return grad(x)[1] == 4;
}

TEST(LibraryDeathTest, ItWorksInTheDestructorsOfThreadsAndOfTheProgram) {
  struct Late {
    ~Late() {
      if (!Works()) std::_Exit(1);
    }
  };
  const auto run = [] {
    static const Late kAtExit;
    std::thread([] {
      thread_local const Late kAtEnd;
      Works();
    }).join();
    std::exit(Works() ? 0 : 1);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

Array3f Triangle(const Float& height) {
  return {Float{0, 1, 0}, Float{0, 0, 1}, height * Float{1, 1, 1}};
}

TEST(Mesh, QueriesAreDifferentiableByTheVertices) {
  Float height = 2;
  enable_grad(height);
  Mesh<Float> mesh(Triangle(height), {0, 1, 2});
  const Array3f origin(Float{0.25, 0.9}, 0.5, 0);
  const Hit<Float> hit = mesh.intersect(origin, {0, 0, 2});
  EXPECT_THAT(hit.valid, Holds({1, 0}));
  EXPECT_THAT(hit.u, Holds({0.25, 0}));
  EXPECT_THAT(mesh.occluded(origin, {0, 0, 1}, Float{1, 3}), Holds({0, 0}));
  EXPECT_THAT(mesh.corners(hit.face, hit.valid)[1].x(), Holds({1, 0}));
  backward(select(hit.valid, hit.t, 0));
  EXPECT_THAT(grad(height), Holds({0.5}));

  mesh.update(Triangle(3));
  EXPECT_THAT(mesh.closest_point({-4, 0, 0}).distance, Holds({5}));
  EXPECT_THAT(([] { Mesh<Float>(Triangle(1), {0, 1, 3}); }), Fails(ErrorCode::kIndex, "3"));
}

TEST(Mesh, PlainNumbersQueryItToo) {
  const Mesh<float> mesh(Triangle(2), {0, 1, 2});
  const Hit<float> hit = mesh.intersect({0.25F, 0.5F, 0}, {0, 0, 1});
  EXPECT_TRUE(hit.valid);
  EXPECT_FLOAT_EQ(hit.t, 2);
  EXPECT_EQ(mesh.corners(hit.face)[2].y(), 1);
}

}  // namespace
}  // namespace tracejit::test

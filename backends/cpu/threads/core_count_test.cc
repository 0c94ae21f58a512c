#include "backends/cpu/threads/core_count.h"

#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

#include "gtest/gtest.h"

namespace tracejit::cpu {
namespace {

class QuotaTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text;
  }
  std::optional<int> Cores() { return QuotaCores(root_ / "membership", root_); }

 private:
  std::filesystem::path root_ = std::filesystem::path(testing::TempDir()) / "cgroup";
};

TEST_F(QuotaTest, TakesTheTightestAncestorAndRoundsUp) {
  Write("membership", "0::/a/b\n");
  Write("a/b/cpu.max", "max 100000\n");
  Write("a/cpu.max", "250000 100000\n");
  Write("cpu.max", "800000 100000\n");
  EXPECT_EQ(Cores(), 3);
}

TEST_F(QuotaTest, ReadsTheOlderHierarchyAsAContainerMountsIt) {
  Write("membership", "5:cpuset:/x\n4:cpu,cpuacct:/docker/x\n");
  Write("cpu/cpu.cfs_quota_us", "200000\n");
  Write("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(Cores(), 2);
}

TEST_F(QuotaTest, IsAbsentWithoutALimit) {
  EXPECT_EQ(Cores(), std::nullopt);
  Write("membership", "nonsense\n1:cpu:/\n");
  Write("cpu/cpu.cfs_quota_us", "-1\n");
  Write("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(Cores(), std::nullopt);
}

}  // namespace
}  // namespace tracejit::cpu

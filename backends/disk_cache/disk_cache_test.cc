#include "backends/disk_cache/disk_cache.h"

#include <sys/stat.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "backends/disk_cache/entry.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tracejit {
namespace {

namespace fs = std::filesystem;

class DiskCacheTest : public testing::Test {
 protected:
  DiskCacheTest() { fs::remove_all(root_); }

  fs::path PathOf(const std::string& key) const { return folder_ / disk_cache::EntryName(key); }

  const fs::path root_ = testing::TempDir() + "disk_cache";
  const fs::path folder_ = root_ / "nested" / "kernels";
};

TEST_F(DiskCacheTest, AnotherInstanceReadsWhatOneWrote) {
  const std::string contents("a\0b", 3);
  EXPECT_EQ(DiskCache(folder_).Read("key"), std::nullopt);
  DiskCache(folder_).Write("key", contents);
  EXPECT_EQ(DiskCache(folder_).Read("key"), contents);
  EXPECT_EQ(DiskCache(folder_).Read("other"), std::nullopt);
}

TEST_F(DiskCacheTest, IsPrivateAndIgnoresWhatOthersCanWrite) {
  DiskCache cache(folder_);
  cache.Write("key", "code");
  EXPECT_EQ(fs::status(folder_).permissions(), fs::perms::owner_all);
  for (const fs::path& path : {folder_, PathOf("key")}) {
    fs::permissions(path, fs::perms::others_write, fs::perm_options::add);
    EXPECT_EQ(cache.Read("key"), std::nullopt);
    fs::permissions(path, fs::perms::others_write, fs::perm_options::remove);
    EXPECT_EQ(cache.Read("key"), "code");
  }
}

TEST_F(DiskCacheTest, SaysWhyItRefusesAFolder) {
  DiskCache cache(folder_);
  EXPECT_EQ(cache.Refusal(), std::nullopt);
  cache.Write("key", "code");
  EXPECT_EQ(cache.Refusal(), std::nullopt);
  chmod(folder_.c_str(), 0775);
  EXPECT_THAT(cache.Refusal(), testing::Optional(testing::HasSubstr("mode 775")));
  EXPECT_THAT(DiskCache(PathOf("key")).Refusal(),
              testing::Optional(testing::HasSubstr("not a folder")));
  EXPECT_EQ(DiskCache("").Refusal(), std::nullopt);
}

TEST_F(DiskCacheTest, AnyTruncatedOrChangedEntryMisses) {
  const std::string whole = disk_cache::EncodeEntry("key", "some code");
  EXPECT_EQ(disk_cache::DecodeEntry("key", whole), "some code");
  EXPECT_EQ(disk_cache::DecodeEntry("ke", whole), std::nullopt);
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 1;
    EXPECT_EQ(disk_cache::DecodeEntry("key", changed), std::nullopt);
    EXPECT_EQ(disk_cache::DecodeEntry("key", whole.substr(0, i)), std::nullopt);
  }
}

TEST_F(DiskCacheTest, AnUnusableFolderOrEntryOnlyMisses) {
  fs::create_directories(folder_);
  std::ofstream(root_ / "file") << "in the way";
  mkfifo(PathOf("pipe").c_str(), 0600);
  EXPECT_EQ(DiskCache(folder_).Read("pipe"), std::nullopt);
  fs::create_directory(PathOf("key"));
  for (const fs::path& path : {root_ / "file", root_ / "file" / "below", folder_, fs::path()}) {
    DiskCache cache(path);
    cache.Write("key", "code");
    EXPECT_EQ(cache.Read("key"), std::nullopt);
  }
}

TEST_F(DiskCacheTest, StaysBoundedAndKeepsWhatIsInUse) {
  constexpr size_t kCapacity = 200000;
  DiskCache cache(folder_, kCapacity);
  cache.Write("favourite", "code");
  std::ofstream(folder_ / "notes.txt") << "not an entry";
  for (int i = 0; i < 100; ++i) {
    cache.Write(std::to_string(i), std::string(10000, 'x'));
    fs::last_write_time(PathOf(std::to_string(i)),
                        fs::file_time_type::clock::now() - std::chrono::hours(200 - i));
    size_t total = 0;
    for (const auto& entry : fs::directory_iterator(folder_)) total += entry.file_size();
    ASSERT_LE(total, kCapacity);
  }
  EXPECT_EQ(cache.Read("favourite"), "code");
  EXPECT_EQ(cache.Read("0"), std::nullopt);
  EXPECT_NE(cache.Read("99"), std::nullopt);
  cache.Clear();
  EXPECT_EQ(cache.Read("favourite"), std::nullopt);
  EXPECT_TRUE(fs::exists(folder_ / "notes.txt"));
}

TEST_F(DiskCacheTest, ReadersNeverSeeAPartialWrite) {
  const auto contents = [](char letter) { return std::string(100000, letter); };
  DiskCache(folder_).Write("key", contents('a'));
  std::vector<std::jthread> users;
  for (const char letter : {'a', 'b', 'c'}) {
    users.emplace_back([&, letter] {
      DiskCache cache(folder_);
      for (int i = 0; i < 50; ++i) {
        cache.Write("key", contents(letter));
        const std::string read = cache.Read("key").value_or("missing");
        ASSERT_TRUE(read == contents(read[0]));
      }
    });
  }
}

TEST_F(DiskCacheTest, TheEnvironmentChoosesTheFolder) {
  unsetenv("TRACEJIT_CACHE_DIR");
  setenv("HOME", "/home/user", 1);
  setenv("XDG_CACHE_HOME", "relative", 1);
  EXPECT_EQ(DiskCache::DefaultDirectory(), "/home/user/.cache/tracejit/kernels");
  setenv("XDG_CACHE_HOME", "/xdg", 1);
  EXPECT_EQ(DiskCache::DefaultDirectory(), "/xdg/tracejit/kernels");
  setenv("TRACEJIT_CACHE_DIR", "/chosen", 1);
  EXPECT_EQ(DiskCache::DefaultDirectory(), "/chosen");
  setenv("TRACEJIT_CACHE_DIR", "", 1);
  EXPECT_EQ(DiskCache::DefaultDirectory(), "");
}

}  // namespace
}  // namespace tracejit

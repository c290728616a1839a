#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "base/disk_cache.h"
#include "base/free_memory.h"
#include "engine/gpu_harness.h"
#include "vulkan/device.h"
#include "vulkan/pacing.h"
#include "vulkan/search.h"

namespace wootz::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using vulkan::Block;
using Vulkan = WithGpu;

TEST_F(Vulkan, AMissingBarrierIsAnError) {
  vulkan::Device& device = vulkan::Device::shared();
  const vulkan::Lease block = device.pool.take(Block::Kind::kWorkspace, 256);
  const vulkan::Commands commands(device.connection, 1);
  testing::internal::CaptureStderr();
  commands.record(0, [&](VkCommandBuffer buffer) {
    for (const uint32_t value : {1, 2}) vkCmdFillBuffer(buffer, block->buffer(), 0, 256, value);
  });
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("SYNC-HAZARD"));
  vulkan::Traffic traffic;
  EXPECT_THAT([&] { device.queue.run({.parts = commands.buffers()}, traffic); },
              ThrowsMessage<Error>(HasSubstr("WRITE-AFTER-WRITE")));
}

TEST_F(Vulkan, BlocksAreRecycledWithinTheBudget) {
  constexpr int64_t kMegabyte = 1 << 20;
  vulkan::BlockPool pool(vulkan::Device::shared().connection);
  vulkan::options().budget = 5 * kMegabyte;
  const int64_t first = pool.take(Block::Kind::kTensors, 3 * kMegabyte)->serial();
  EXPECT_EQ(pool.take(Block::Kind::kTensors, 3 * kMegabyte - 1000)->serial(), first);

  vulkan::Lease held = pool.take(Block::Kind::kTensors, 4 * kMegabyte);  // The idle one makes room.
  EXPECT_THAT([&] { pool.take(Block::Kind::kWorkspace, 2 * kMegabyte); },
              ThrowsMessage<Error>(HasSubstr("it needs 6291456 bytes, and the budget is 5242880")));
  held = nullptr;
  EXPECT_NE(pool.take(Block::Kind::kTensors, 3 * kMegabyte)->serial(), first);
  EXPECT_EQ(pool.use().current, 0);
  EXPECT_EQ(pool.use().peak, 4 * kMegabyte);
}

TEST(Drivers, AMoltenVkThatCannotSizeArraysIsRefused) {
  EXPECT_THAT([] { vulkan::check_driver(VK_DRIVER_ID_MOLTENVK, 10211); },
              ThrowsMessage<Error>("MoltenVK 1.2.11 is too old: Wootz needs 1.3.0"));
  EXPECT_NO_THROW(vulkan::check_driver(VK_DRIVER_ID_MOLTENVK, 10300));
  EXPECT_NO_THROW(vulkan::check_driver(VK_DRIVER_ID_MESA_LLVMPIPE, 1));
}

TEST(FreeMemory, IsPartOfWhatThereIs) {
  EXPECT_GT(free_memory(), 0);
  EXPECT_LT(free_memory(), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

TEST(Pacing, FollowsTheMeasuredTime) {
  vulkan::Plan plan;
  plan.dispatches.assign(10, {.work = 1e9});
  vulkan::Pacing pacing(plan, 1e12);
  EXPECT_EQ(pacing.ends(), (std::vector<size_t>{10}));
  EXPECT_FALSE(pacing.note(0.09)) << "one slow run";
  EXPECT_TRUE(pacing.note(0.09));
  EXPECT_EQ(pacing.ends(), (std::vector<size_t>{4, 8, 10}));
  EXPECT_FALSE(pacing.note(0.07)) << "a small drift";
  EXPECT_TRUE(pacing.note(0.02));
  EXPECT_EQ(pacing.ends(), (std::vector<size_t>{10}));
}

TEST(DiskCache, KeepsEntriesAndIgnoresDamagedOnes) {
  const std::string content("two\nlines\0", 10);
  EXPECT_EQ(disk_cache::read("entry"), std::nullopt);
  disk_cache::write("entry", content);
  EXPECT_EQ(disk_cache::read("entry"), content);
  const std::string folder = text(std::getenv("XDG_CACHE_HOME"), "/wootz");
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
    if (file.is_regular_file()) std::ofstream(file.path(), std::ios::app) << 'x';
  }
  EXPECT_EQ(disk_cache::read("entry"), std::nullopt);
}

}  // namespace
}  // namespace wootz::test

#include <gmock/gmock.h>
#include <unistd.h>

#include "base/mapping.hpp"
#include "base/page_size.hpp"
#include "target/live/device_files.hpp"
#include "target/live/outline.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/process_memory.hpp"

namespace memwalk {
namespace {

constexpr std::string_view kDeviceSmaps =
    "1000-2000 rw-s 00000000 fd:01 11     /jail/card0\n"
    "Rss:  4 kB\n"
    "VmFlags: rd wr sh io de dd mm \n"
    "2000-3000 rw-s 00000000 00:15 12     /proc/bus/pci/00/02.0\n"
    "VmFlags: rd wr sh pf \n"
    "3000-4000 rw-s 00000000 00:0b 13     /dmabuf:frame\n"
    "VmFlags: rd wr sh \n"
    "4000-5000 rw-s 00000000 00:0b 14     /dmabuf (deleted)\n"
    "VmFlags: rd wr sh \n"
    "5000-6000 rw-s 00000000 fd:01 15     /var/db/table (deleted)\n"
    "VmFlags: rd wr sh dd \n"
    "6000-7000 rw-p 00000000 00:00 0 \n"
    "VmFlags: rd wr ac \n";

std::vector<bool> whichAreDevices(const std::vector<Region>& regions) {
  std::vector<bool> devices;
  devices.reserve(regions.size());
  for (const Region& region : regions) devices.push_back(region.isDevice());
  return devices;
}

TEST(Devices, AreKnownByTheirFlagsOrAsDmaBufs) {
  const std::vector<Region> regions = parseMaps(kDeviceSmaps);
  EXPECT_THAT(whichAreDevices(regions), testing::ElementsAre(true, true, true, true, false, false));
  EXPECT_TRUE(regions[0].isOffLimits());
  EXPECT_TRUE(regions[4].use.value_or(RegionUse()).dontDump);
}

TEST(Devices, WhatSmapsSaidServesForLaterMaps) {
  DeviceFiles files;
  files.learn(parseMaps(kDeviceSmaps));
  std::vector<Region> later = parseMaps(
      "7000-8000 rw-s 00001000 fd:01 11     /jail/card0\n"
      "8000-9000 rw-s 00001000 fd:01 15     /var/db/table (deleted)\n"
      "9000-a000 rw-s 00000000 00:01 16     /memfd:new (deleted)\n"
      "a000-b000 rw-p 00000000 00:00 0 \n");
  EXPECT_TRUE(files.mark(later, "/"));
  EXPECT_THAT(whichAreDevices(later), testing::ElementsAre(true, false, false, false));
}

TEST(Devices, ANewMappingOfAnUnknownKindTakesSmaps) {
  for (const char* name : {"/jail/card1", "socket:[17]", "[uprobes]", "/proc/version"}) {
    std::vector<Region> later = parseMaps(std::string("7000-8000 rw-s 00000000 fd:01 17 ") + name);
    EXPECT_FALSE(DeviceFiles().mark(later, "/")) << name;
  }
}

TEST(Devices, APointerIntoOneIsNotFollowed) {
  const Mapping page = Mapping::zeroed(hostPageBytes());
  page.bytes()[0] = std::byte{7};
  const Address address{reinterpret_cast<uintptr_t>(page.bytes().data())};
  Target outline = outlineProcess(getpid(), Detail::Maps);
  EXPECT_EQ(ProcessMemory(getpid(), outline).integer(address, 1), 7);
  for (Region& region : outline.regions) region.hasDeviceFlags = region.range.contains(address);
  EXPECT_EQ(ProcessMemory(getpid(), outline).integer(address, 1), std::nullopt);
}

}  // namespace
}  // namespace memwalk

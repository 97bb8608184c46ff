#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/mapping.hpp"
#include "base/page_size.hpp"
#include "target/live/access.hpp"
#include "target/live/page_scanner.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

using testing::HasSubstr;

TEST(Maps, NamesAreTakenWholeAndRepeatsDropped) {
  const std::vector<Region> regions = parseMaps(
      "1000-3000 r-xp 00002000 fd:01 77     /opt/a b\t(c) (deleted)\n"
      "2000-4000 rw-p 00000000 00:00 0 \n"
      "nonsense\n"
      "4000-5000 rw-s 00000000 00:01 9      /memfd:x (deleted)\n");
  ASSERT_EQ(regions.size(), 2);
  EXPECT_EQ(regions[0].path(), "/opt/a b\t(c)");
  EXPECT_EQ(regions[0].fileOffset, 0x2000);
  EXPECT_TRUE(regions[0].executable && !regions[0].writable);
  EXPECT_TRUE(regions[1].shared && regions[1].isSharedMemory());
}

TEST(ProcFields, ANameIsNotItsPrefix) {
  const ProcFields fields("VmRSSx:\t1 kB\nVmRSS:\t  12 kB\nanon 7\n");
  EXPECT_EQ(fields.number("VmRSS"), 12 * kKiB);
  EXPECT_EQ(fields.number("anon"), 7);
  EXPECT_EQ(fields.number("Vm"), std::nullopt);
}

TEST(Access, EachDenialIsNamed) {
  EXPECT_THAT(explainDenial({.tracer = 9, .tracerName = "gdb"}), HasSubstr("traced by gdb"));
  EXPECT_THAT(explainDenial({.sameCredentials = false, .yamaScope = 1}), HasSubstr("another user"));
  EXPECT_THAT(explainDenial({.dumpable = false}), HasSubstr("not dumpable"));
  EXPECT_THAT(explainDenial({.yamaScope = 1}), HasSubstr("-- COMMAND"));
  EXPECT_THAT(explainDenial({.yamaScope = 2}), HasSubstr("ptrace_scope = 2"));
  EXPECT_THAT(explainDenial({.mayTraceAnything = true, .yamaScope = 3}), HasSubstr("core file"));
  EXPECT_THAT(explainDenial({.mayTraceAnything = true, .yamaScope = 1}), HasSubstr("seccomp"));
}

TEST(PageScanner, OldKernelsGiveTheSamePages) {
  const Mapping mapping = Mapping::zeroed(128 * kMiB);
  const std::span<std::byte> bytes = mapping.bytes();
  madvise(bytes.data(), bytes.size(), MADV_NOHUGEPAGE);
  const Address start{reinterpret_cast<uintptr_t>(bytes.data())};
  std::vector<PageRun> expected;
  // More runs than one request returns.
  for (uint64_t offset = 0; offset < bytes.size(); offset += 128 * kKiB) {
    bytes[offset] = bytes[offset + hostPageBytes()] = std::byte{1};
    expected.push_back({Range::sized(start + offset, 2 * hostPageBytes()), PageState::Private});
  }
  for (const auto method : {PageScanner::Method::Best, PageScanner::Method::WithoutScanRequest}) {
    EXPECT_EQ(PageScanner(getpid(), method).scan(Range::sized(start, bytes.size())), expected);
  }
}

}  // namespace
}  // namespace memwalk

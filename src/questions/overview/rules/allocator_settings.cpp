#include "questions/overview/rules/allocator_settings.hpp"

#include <array>

#include "questions/overview/rules/rule.hpp"

namespace memwalk::rules {
namespace {

constexpr AllocatorSettings kAnyAllocator = {
    .releaseSooner = "Call that after each burst of work.",
    .defragment =
        "Allocate the blocks that stay apart from those that soon go: before them, from a pool of "
        "their own, or by doing the passing work in a child process.",
    .releaseAtOnce = "For an RSS that falls at once, have it use MADV_DONTNEED."};

constexpr std::array kAllocators = std::to_array<AllocatorSettings>({
    {.allocator = "glibc", .avoidHugePages = "Remove glibc.malloc.hugetlb=1 from GLIBC_TUNABLES."},
    {.allocator = "jemalloc",
     .releaseSooner =
         "jemalloc purges only while the program allocates. Set "
         "MALLOC_CONF=background_thread:true,dirty_decay_ms:1000, so that it does when idle too.",
     .releaseAtOnce = "For an RSS that falls at once, set MALLOC_CONF=muzzy_decay_ms:0.",
     .avoidHugePages = "Set MALLOC_CONF=thp:never."},
    {.allocator = "mimalloc",
     .releaseSooner = "Call mi_collect(true) after each burst of work, or set "
                      "MIMALLOC_PURGE_DELAY=0 (before 2.1, MIMALLOC_DECOMMIT_DELAY=0).",
     .releaseAtOnce = "For an RSS that falls at once, set MIMALLOC_PURGE_DECOMMITS=1 (before 2.1, "
                      "MIMALLOC_PAGE_RESET=0)."},
    {.allocator = "go",
     .releaseSooner = "Go takes minutes to give back what a burst has left. Call that after one, "
                      "or set GOMEMLIMIT to what the process may take.",
     .releaseAtOnce = "For an RSS that falls at once, set GODEBUG=madvdontneed=1.",
     .avoidHugePages = "Set GODEBUG=disablethp=1."},
    {.allocator = "hotspot",
     .releaseSooner = "The JVM keeps the heap that it has touched. Lower -Xms and -Xmx, or with G1 "
                      "set -XX:G1PeriodicGCInterval=60000, so that it shrinks when idle.",
     .avoidHugePages = "Start it with -XX:-UseTransparentHugePages."},
    {.allocator = "boehm",
     .releaseSooner = "Call GC_gcollect_and_unmap() after each burst of work."},
    {.allocator = "sgen",
     .releaseSooner = "Set a smaller nursery-size or soft-heap-limit in MONO_GC_PARAMS."},
});

void useSettingsOfRedis(const Target& target, AllocatorSettings& settings) {
  settings.releaseSooner = "Run MEMORY PURGE, and CONFIG SET jemalloc-bg-thread yes.";
  settings.defragment = hasModule(target, "libjemalloc")
                            ? "Restart it from its dump. activedefrag would move those blocks, but "
                              "needs a build with the bundled jemalloc."
                            : "Run CONFIG SET activedefrag yes. It starts once "
                              "active-defrag-ignore-bytes (100mb) are wasted.";
  settings.avoidHugePages = "Set disable-thp yes in its configuration.";
}

}  // namespace

AllocatorSettings settingsFor(std::string_view allocator, const Target& target) {
  const auto* known = std::ranges::find(kAllocators, allocator, &AllocatorSettings::allocator);
  AllocatorSettings settings = known == kAllocators.end() ? kAnyAllocator : *known;
  for (const auto setting : {&AllocatorSettings::releaseSooner, &AllocatorSettings::defragment,
                             &AllocatorSettings::releaseAtOnce}) {
    if ((settings.*setting).empty()) settings.*setting = kAnyAllocator.*setting;
  }
  if (allocator == "jemalloc" && (hasModule(target, "redis-") || hasModule(target, "valkey-")))
    useSettingsOfRedis(target, settings);
  return settings;
}

}  // namespace memwalk::rules

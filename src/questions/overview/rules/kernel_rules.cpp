#include "questions/overview/rules/kernel_rules.hpp"

#include "base/text.hpp"
#include "questions/map/kernel_rows.hpp"
#include "questions/why/explanation.hpp"

namespace memwalk::rules {
namespace {

using Queue = KernelMemory::Queue;

// 0 unless it matters.
uint64_t notableBytes(const OverviewReport& report, KernelReport::What what) {
  const uint64_t bytes = bytesOf(report.kernel, what);
  return matters(bytes, report, 10) ? bytes : 0;
}

struct FileGroup {
  std::string_view noun;
  std::string place;

  auto operator<=>(const FileGroup&) const = default;
};

// "/memfd:frame (deleted)" is frame. Temporary files go by their folder.
FileGroup groupOf(std::string_view name) {
  constexpr std::string_view kMemfd = "/memfd:";
  name = name.substr(0, name.rfind(" (deleted)"));
  return name.starts_with(kMemfd)
             ? FileGroup{"memfd", fmt::format("named {}", name.substr(kMemfd.size()))}
             : FileGroup{"deleted file", fmt::format("in {}", name.substr(0, name.rfind('/')))};
}

struct QueueSum {
  Tally tally;
  uint64_t unread = 0;
  std::map<std::pair<Queue::Kind, uint16_t>, uint64_t> bytesByPort;
};

std::string describePort(const QueueSum& sum) {
  for (const auto& [port, bytes] : sum.bytesByPort) {
    if (port.second != 0 && bytes > sum.tally.bytes / 4)
      return fmt::format(" {} of it is on {} port {}.", formatBytes(bytes),
                         port.first == Queue::Kind::Tcp ? "TCP" : "UDP", port.second);
  }
  return "";
}

// A little that is unread can hold up much more behind it.
std::vector<std::string> remediesForSockets(const QueueSum& sum) {
  std::vector<std::string> remedies;
  if (sum.unread >= sum.tally.bytes / 100)
    remedies.emplace_back(
        "Read them sooner, close those that it is done with, or set a smaller SO_RCVBUF.");
  if (sum.unread < sum.tally.bytes / 4 * 3)
    remedies.emplace_back(
        "Close the connections of peers that do not read, or set a smaller SO_SNDBUF.");
  return remedies;
}

std::string raiseLimit(const LimitReport& limit) {
  for (auto cause = Cause::RlimitAs; cause != Cause::Unknown;
       cause = static_cast<Cause>(static_cast<int>(cause) + 1)) {
    if (nameOf(cause) != limit.limit) continue;
    const auto settings = suggestRemedies({cause, Gauge{limit.max.value_or(0), limit.used}});
    if (!settings.empty())
      return fmt::format("If it needs that much, raise the limit: {}.",
                         replacedAll(settings.front(), {{"    # ", ", "}}));
  }
  return "If it needs that much, raise the limit.";
}

}  // namespace

void pageTables(const Evidence& evidence, Findings& findings) {
  const OverviewReport& report = evidence.report;
  const uint64_t bytes = notableBytes(report, KernelReport::What::PageTables);
  if (bytes == 0) return;
  const uint64_t pageBytes = evidence.target.pageBytes;
  const uint64_t entries = pageBytes / sizeof(uint64_t);
  findings.push_back(
      {"page-tables",
       bytes,
       fmt::format(
           "Its page tables take {}, beside {} resident. They cover {} of addresses that it has "
           "touched here and there, and giving a page back with madvise does not free its table.",
           formatBytes(bytes), formatBytes(report.total.resident.value_or(0)),
           formatBytes(bytes * entries)),
       "map {} --regions",
       {"Reuse addresses before taking new ones, or call munmap on what is done with."},
       minus(bytes, wholeOf(report) / entries)});
}

void openFiles(const Evidence& evidence, Findings& findings) {
  const uint64_t bytes = notableBytes(evidence.report, KernelReport::What::Files);
  if (bytes == 0 || !evidence.target.kernelMemory) return;
  std::map<FileGroup, Tally> groups;
  for (const KernelMemory::File& file : evidence.target.kernelMemory->files) {
    if (file.unmappedBytes() != 0) groups[groupOf(file.name)].add(file.unmappedBytes());
  }
  const auto& [largest, most] =
      *std::ranges::max_element(groups, {}, [](const auto& group) { return group.second.bytes; });
  findings.push_back(
      {"files",
       bytes,
       fmt::format(
           "{} of RAM is in files that it has open but that are not in its RSS: {} {}{}.",
           formatBytes(bytes), counted(most.blocks, largest.noun), largest.place,
           groups.size() == 1 ? "" : fmt::format(" ({}), and others", formatBytes(most.bytes))),
       "map {}",
       {"Close each descriptor when it is done with, or empty the file with ftruncate. munmap and "
        "unlink do not free it."},
       bytes});
}

void queues(const Evidence& evidence, Findings& findings) {
  if (!evidence.target.kernelMemory) return;
  std::map<KernelReport::What, QueueSum> sums;
  for (const Queue& queue : evidence.target.kernelMemory->queues) {
    QueueSum& sum = sums[whatOf(queue)];
    sum.tally.add(queue.bytes());
    sum.unread += queue.unread;
    sum.bytesByPort[{queue.kind, queue.localPort}] += queue.bytes();
  }
  for (const auto& [what, sum] : sums) {
    const uint64_t bytes = notableBytes(evidence.report, what);
    if (bytes == 0) continue;
    if (what == KernelReport::What::Pipes) {
      findings.push_back(
          {"pipes",
           bytes,
           fmt::format("{} waits unread in {}.", formatBytes(bytes),
                       counted(sum.tally.blocks, "pipe")),
           "map {}",
           {"Read them, or close both ends. fcntl(F_SETPIPE_SZ) sets how much one may hold."},
           bytes});
      continue;
    }
    findings.push_back(
        {"sockets", bytes,
         fmt::format("{} is queued in {}: {} that it has not read, and {} that the other end has "
                     "not taken.{}",
                     formatBytes(bytes), counted(sum.tally.blocks, "socket"),
                     formatBytes(sum.unread), formatBytes(bytes - sum.unread), describePort(sum)),
         "map {}", remediesForSockets(sum), bytes});
  }
}

void limits(const Evidence& evidence, Findings& findings) {
  for (const LimitReport& limit : evidence.report.limits) {
    // A machine's RAM is there to be used, and is no limit of this process's.
    if (limit.share() <= 0.8 || limit.limit == "oom-kill") continue;
    const bool inBytes = limit.unit == LimitUnit::Byte;
    const auto amount = inBytes ? formatBytes : formatCount;
    findings.push_back({"limit",
                        inBytes ? limit.used : 0,
                        fmt::format("It is at {:.0f}% of its {} limit: {} of {}{}.",
                                    100 * limit.share(), limit.limit, amount(limit.used),
                                    amount(*limit.max), inBytes ? "" : " " + enumName(limit.unit)),
                        "why {}",
                        {raiseLimit(limit)}});
  }
}

// Monitoring often shows a cgroup as nearly full because of it.
void pageCache(const Evidence& evidence, Findings& findings) {
  const std::optional<CgroupReport>& group = evidence.report.cgroup;
  if (!group || !group->limit || group->used < *group->limit / 10 * 8 ||
      group->pageCache < group->used / 2)
    return;
  findings.push_back(
      {"page-cache",
       group->pageCache,
       fmt::format("{} of what its cgroup uses is page cache. That is no leak: the kernel drops it "
                   "before it kills anything.",
                   formatBytes(group->pageCache)),
       "why {}",
       {"To keep it out of the cgroup's figure, call posix_fadvise(POSIX_FADV_DONTNEED) on files "
        "that are read or written once."}});
}

}  // namespace memwalk::rules

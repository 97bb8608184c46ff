#include "questions/why/explanation.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "base/units.hpp"

namespace memwalk {
namespace {

// Rounded figures would often seem to fit, so these are exact.
std::string arithmetic(const Diagnosis& diagnosis) {
  const auto figure = [&](uint64_t value) {
    return formatCount(isCount(diagnosis.cause) ? value : roundUp(value, kKiB) / kKiB);
  };
  return fmt::format("{} used + {} asked > {}{} allowed.", figure(diagnosis.gauge->used),
                     figure(diagnosis.asked), figure(diagnosis.gauge->max),
                     isCount(diagnosis.cause) ? "" : " KiB");
}

std::string_view whatLimits(Cause cause) {
  switch (cause) {
    case Cause::RlimitAs: return "RLIMIT_AS (ulimit -v) limits all that is mapped";
    case Cause::RlimitData: return "RLIMIT_DATA (ulimit -d) limits private writable mappings";
    case Cause::RlimitStack: return "RLIMIT_STACK (ulimit -s) limits a stack";
    case Cause::RlimitMemlock: return "RLIMIT_MEMLOCK (ulimit -l) limits locked memory";
    case Cause::RlimitNproc:
      return "RLIMIT_NPROC (ulimit -u) limits all of this user's processes and threads";
    case Cause::PidsMax: return "pids.max limits the processes and threads of its cgroup";
    case Cause::ThreadsMax: return "kernel.threads-max limits the threads of the machine";
    case Cause::CommitLimit:
      return "Strict overcommit (vm.overcommit_memory = 2) limits what the whole machine has "
             "committed";
    case Cause::Cgroup:
      return "Its cgroup limits what is resident or swapped, and kills to keep to that";
    default:
      return "The machine's RAM and swap limit what is resident, and the OOM killer keeps to that";
  }
}

std::string explainAbsurd(uint64_t bytes) {
  if (bytes == UINT64_MAX)
    return "The size is -1, or a product that overflows. That is a bug in the caller.";
  const int64_t asSigned =
      bytes <= UINT32_MAX ? static_cast<int32_t>(bytes) : static_cast<int64_t>(bytes);
  return fmt::format(
      "No process could hold {} bytes. Read as signed it is {}: most likely a negative size, and a "
      "bug in the caller.",
      formatCount(bytes), asSigned);
}

std::string explainAddressSpace(const Demand& demand) {
  if (demand.obstacle)
    return fmt::format("The mapping at {} is in the way, and the call did not allow a move.",
                       hex(*demand.obstacle));
  return fmt::format(
      "No gap in the address space is large enough: {} is unmapped in all, but the largest piece "
      "is {}.",
      formatBytes(demand.unmappedBytes), formatBytes(demand.largestGap));
}

std::string explainUnknown(const Limits& limits) {
  const auto gauge = [](Gauge each) {
    return fmt::format("{} of {}", formatBytes(each.used),
                       each.isLimited() ? formatBytes(each.max) : "unlimited");
  };
  return fmt::format(
      "No rule that memwalk knows explains it. Mapped: {}; private and writable: {}; committed by "
      "the machine: {}; mappings: {} of {}.",
      gauge(limits.addressSpace), gauge(limits.data), gauge(limits.commit),
      formatCount(limits.mappings.used), formatCount(limits.mappings.max));
}

bool countsUntouchedMemory(Cause cause) {
  return cause == Cause::RlimitAs || cause == Cause::RlimitData || cause == Cause::CommitLimit ||
         cause == Cause::AddressSpace;
}

std::string explainBlock(const BudgetShare& block, Cause cause) {
  constexpr uint64_t kHugePage = 2 * kMiB;  // which the header alone may have made resident
  const std::string what = fmt::format("{} of it is one {} block", formatBytes(block.amount),
                                       block.owner == "glibc" ? "malloc" : block.owner);
  const uint64_t resident = block.resident.value_or(block.amount);
  if (!countsUntouchedMemory(cause) || resident > block.amount / 2) return what + ".";
  if (resident <= kHugePage && resident < block.amount / 8)
    return what + " that was never touched: it counts against this limit though it uses no RAM.";
  return fmt::format("{}, of which only {} is resident: all of it counts against this limit.", what,
                     formatBytes(resident));
}

std::optional<std::string> explainCollector(const std::vector<Frame>& stack) {
  const auto calls = [&](std::string_view prefix) {
    return std::any_of(stack.begin(), stack.end(), [&](const Frame& frame) {
      return frame.function.value_or("").starts_with(prefix);
    });
  };
  if (calls("GC_remap")) {
    return "The collector was not growing its heap. It was taking back a free block that it had "
           "given up while that lay idle, and something else had taken the room since. It takes "
           "back the whole block, however small the object, so a small managed heap is beside the "
           "point. Keeping the buffer and reusing it helps, as its memory is then never given up; "
           "collecting more often hurts, as idle blocks are given up sooner.";
  }
  if (calls("GC_") && stack.front().function.value_or("").find("mprotect") != std::string::npos) {
    return "The collector was not growing its heap. It was taking back write access to heap that "
           "it had given up or protected, and something else had taken the room since, so a "
           "small managed heap is beside the point. Keeping the buffer and reusing it helps; "
           "collecting more often hurts.";
  }
  return std::nullopt;
}

// Room for this request and a quarter more, in a round figure.
uint64_t suggestedLimit(const Diagnosis& diagnosis) {
  const uint64_t needed =
      std::min(diagnosis.gauge->used, UINT64_MAX / 8) + std::min(diagnosis.asked, UINT64_MAX / 8);
  const uint64_t step =
      std::max<uint64_t>(std::bit_floor(needed) / 4, isCount(diagnosis.cause) ? 16 : kMiB);
  return roundUp(needed + needed / 4, step);
}

}  // namespace

std::string explainRefusal(const Diagnosis& diagnosis, const Demand& demand, const Limits& limits) {
  switch (diagnosis.cause) {
    case Cause::AbsurdSize: return explainAbsurd(demand.bytes);
    case Cause::AddressSpace: return explainAddressSpace(demand);
    case Cause::Unknown: return explainUnknown(limits);
    case Cause::UnmappedRange:
      return fmt::format(
          "Nothing is mapped at {}, which is in the range. That is a bug in the caller, and no "
          "shortage.",
          hex(demand.hole.value_or(Address())));
    case Cause::BrkBlocked:
      return fmt::format(
          "The break cannot move past the mapping at {}. malloc would turn to mmap, but sbrk's own "
          "callers cannot.",
          hex(demand.obstacle.value_or(Address())));
    case Cause::MaxMapCount:
      return fmt::format(
          "vm.max_map_count limits the number of mappings, whatever their size: {} used + {} asked "
          "> {} allowed. Changing part of a mapping splits it.",
          formatCount(limits.mappings.used), std::max<uint64_t>(diagnosis.asked, 1),
          formatCount(limits.mappings.max));
    case Cause::Overcommit:
      return fmt::format(
          "The kernel refuses any one request that is larger than all RAM and swap, however little "
          "of it would be touched: {} asked > {}.",
          formatBytes(diagnosis.asked), formatBytes(limits.ram.max));
    default: break;
  }
  if (diagnosis.asked == 0) {
    return fmt::format(
        "{}: {} KiB used > {} KiB allowed, so even a mapping that only replaces another is "
        "refused. A reservation that is mapped over is not checked, and can take a process past "
        "the limit.",
        whatLimits(diagnosis.cause), formatCount(diagnosis.gauge->used / kKiB),
        formatCount(diagnosis.gauge->max / kKiB));
  }
  return fmt::format("{}: {}", whatLimits(diagnosis.cause), arithmetic(diagnosis));
}

std::vector<std::string> explainSurprise(const Diagnosis& diagnosis, const Budget& budget,
                                         const Limits& limits, const std::vector<Frame>& stack) {
  std::vector<std::string> notes;
  const Cause cause = diagnosis.cause;
  if (!diagnosis.gauge) return notes;
  if (budget.largestBlock) notes.push_back(explainBlock(*budget.largestBlock, cause));
  if (cause != Cause::Overcommit && cause != Cause::OomKill && limits.ram.isLimited()) {
    notes.push_back(fmt::format(
        "The machine had {} available, but this limit does not look at that{}.",
        formatBytes(limits.ram.headroom()),
        countsUntouchedMemory(cause) ? ": it counts addresses, whether or not they are ever touched"
                                     : ""));
  }
  if (const auto collector = explainCollector(stack)) notes.push_back(*collector);
  return notes;
}

std::vector<std::string> suggestRemedies(const Diagnosis& diagnosis) {
  if (!diagnosis.gauge) return {};
  const uint64_t enough = suggestedLimit(diagnosis);
  const auto rlimit = [&](char flag, const char* name) -> std::vector<std::string> {
    const bool isBytes = !isCount(diagnosis.cause);
    return {fmt::format("ulimit -{} {}", flag, isBytes ? enough / kKiB : enough),
            fmt::format("Limit{}={}{}    # in a systemd unit", name,
                        isBytes ? enough / kMiB : enough, isBytes ? "M" : "")};
  };
  switch (diagnosis.cause) {
    case Cause::RlimitAs: return rlimit('v', "AS");
    case Cause::RlimitData: return rlimit('d', "DATA");
    case Cause::RlimitStack:
      return {fmt::format("ulimit -s {}    # unless the recursion has no end",
                          std::max(enough, 4 * diagnosis.gauge->max) / kKiB)};
    case Cause::RlimitMemlock: return rlimit('l', "MEMLOCK");
    case Cause::RlimitNproc: return rlimit('u', "NPROC");
    case Cause::PidsMax:
      return {fmt::format("TasksMax={}    # in a systemd unit", enough),
              fmt::format("docker run --pids-limit {}", enough)};
    case Cause::ThreadsMax: return {fmt::format("sysctl -w kernel.threads-max={}", enough)};
    case Cause::MaxMapCount:
      return {fmt::format("sysctl -w vm.max_map_count={}", 4 * diagnosis.gauge->max)};
    case Cause::Overcommit:
      return {"sysctl -w vm.overcommit_memory=1    # if most of it is never touched"};
    case Cause::CommitLimit:
      return {fmt::format("sysctl -w vm.overcommit_kbytes={}", enough / kKiB),
              "sysctl -w vm.overcommit_memory=0"};
    case Cause::Cgroup:
      return {fmt::format("MemoryMax={}M    # in a systemd unit", enough / kMiB),
              fmt::format("docker run --memory {}m", enough / kMiB)};
    default: return {};
  }
}

}  // namespace memwalk

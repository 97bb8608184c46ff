#include "target/live/read_kernel_pointers.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/file.hpp"
#include "base/text.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

std::string readDescriptorInfo(pid_t task, int number) {
  return readFile(procPath(task, fmt::format("fdinfo/{}", number))).value_or("");
}

// The number after each `label`.
void addLabelled(std::string_view text, std::string_view label, int base,
                 std::vector<uint64_t>& values) {
  for (size_t at = 0; (at = text.find(label, at)) != std::string_view::npos;) {
    at = std::min(text.find_first_not_of(' ', at + label.size()), text.size());
    uint64_t value = 0;
    std::from_chars(text.data() + at, text.data() + text.size(), value, base);
    values.push_back(value);
  }
}

}  // namespace

EventDescriptors EventDescriptors::find(pid_t task) {
  EventDescriptors found;
  for (const int number : numberedEntries(procPath(task, "fd"))) {
    ++found.allDescriptors;
    const std::optional<std::string> name = readLink(procPath(task, fmt::format("fd/{}", number)));
    if (name == "anon_inode:[eventpoll]") found.epolls.push_back(number);
    if (name == "anon_inode:[io_uring]") found.rings.push_back(number);
  }
  return found;
}

// Most requests complete once, so those in flight are the submitted less the completed. A multishot
// one completes many times, and is listed for as long as it lives. With any of those, the
// difference may be too small by an unknown amount, and a ring's worth is allowed for it.
void addRingPointers(std::string_view fdinfo, KernelPointers& pointers) {
  addLabelled(fdinfo, "user_data:", 10, pointers.values);
  addLabelled(fdinfo, "user_data=", 10, pointers.values);
  addLabelled(fdinfo, ": 0x", 16, pointers.values);  // registered buffers
  const ProcFields fields{std::string(fdinfo)};
  const auto submitted = fields.number("SqHead");
  const auto completed = fields.number("CqTail");
  if (!submitted || !completed || pointers.unreadable == KernelPointers::kAnyNumber) {
    pointers.unreadable = KernelPointers::kAnyNumber;  // before Linux 5.16, or the ring was busy
    return;
  }
  std::vector<uint64_t> polls;
  addLabelled(fdinfo, "task_works=", 10, polls);
  const uint64_t inFlight = std::max(0, static_cast<int32_t>(*submitted - *completed));
  const uint64_t ringEntries =
      parseNumber(fields.text("CqMask").substr(std::min<size_t>(2, fields.text("CqMask").size())),
                  16)
          .value_or(0) +
      1;
  pointers.unreadable += polls.empty() ? inFlight : std::max(inFlight, polls.size()) + ringEntries;
}

KernelPointers readKernelPointers(pid_t task, const EventDescriptors& descriptors) {
  KernelPointers pointers;
  for (const int number : descriptors.epolls)
    addLabelled(readDescriptorInfo(task, number), " data:", 16, pointers.values);
  for (const int number : descriptors.rings)
    addRingPointers(readDescriptorInfo(task, number), pointers);
  const std::string timers = readFile(procPath(task, "timers")).value_or("");
  addLabelled(timers, "/", 16, pointers.values);  // "signal: 14/00005581c2a012a0"
  // Most are descriptors' numbers.
  constexpr uint64_t kLowestAddress = 1 << 16;
  std::erase_if(pointers.values, [](uint64_t value) { return value < kLowestAddress; });
  return pointers;
}

bool hasRingBuffers(pid_t task, const EventDescriptors& descriptors) {
  return std::ranges::any_of(descriptors.rings, [&](int number) {
    return ProcFields(readDescriptorInfo(task, number)).number("UserBufs") > 0U;
  });
}

}  // namespace memwalk

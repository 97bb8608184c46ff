#include "inspect/death.hpp"

#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "launch/preload.hpp"
#include "stacks/unwinder.hpp"

namespace memwalk {
namespace {

// glibc keeps the text of a failed assertion or a heap check, after its length.
std::optional<std::string> findAbortMessage(const Target& target) {
  constexpr uint64_t kLongest = 1024;
  const Image& image = *target.image;
  for (const Module& module : findModules(target, image)) {
    const Address record = image.pointer(module.exported("__abort_msg").value_or(Range()).start);
    const std::string_view text = trimmed(cString(image.view(Range::sized(record + 4, kLongest))));
    if (record && !text.empty()) return std::string(text);
  }
  return std::nullopt;
}

}  // namespace

std::vector<Frame> stackOfFirstThread(const Target& target, const JitCode& code) {
  Unwinder unwinder(target, *target.image);
  std::vector<Frame> stack;
  for (const Address address : unwinder.unwind(target.threads.front(), code)) {
    const Region* region = target.regionAt(address);
    if (region == nullptr || !Preload::isMappedAt(*region))
      code.name(stack.emplace_back(unwinder.describe(address)));
  }
  return stack;
}

std::optional<DeathReport> describeDeath(const Target& target, const JitCode& code) {
  const int signal = target.fatalSignal;
  // gcore notes the signal with which gdb stopped the process.
  if (signal <= 0 || signal >= NSIG || signal == SIGSTOP || target.threads.empty())
    return std::nullopt;
  const char* const name = sigabbrev_np(signal);  // a real-time signal has only a number
  return DeathReport{"SIG" + (name != nullptr ? name : std::to_string(signal)),
                     static_cast<uint64_t>(target.threads.front().id()), findAbortMessage(target),
                     stackOfFirstThread(target, code)};
}

}  // namespace memwalk

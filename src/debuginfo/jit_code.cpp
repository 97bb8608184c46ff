#include "debuginfo/jit_code.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace memwalk {

JitCode::JitCode(jit::CodeLog log, pid_t pid, std::optional<jit::Time> moment)
    : log_(std::make_unique<const jit::CodeLog>(std::move(log))), pid_(pid) {
  if (!log_->hasTimes()) moment.reset();
  for (const jit::Method& method : log_->timeline.methods()) {
    if (method.pid == pid && (!moment || method.isAliveAt(*moment))) methods_.push_back(&method);
  }
}

std::vector<const jit::Method*> JitCode::candidatesAt(Address address) const {
  std::vector<const jit::Method*> found;
  std::copy_if(methods_.begin(), methods_.end(), std::back_inserter(found),
               [&](const jit::Method* method) { return method->range.contains(address); });
  return found;
}

std::optional<Address> JitCode::startOf(Address address) const {
  std::set<Address> starts;
  for (const jit::Method* method : candidatesAt(address)) starts.insert(method->range.start);
  return starts.size() == 1 ? std::optional(*starts.begin()) : std::nullopt;
}

const jit::Method* JitCode::lastMethodAt(Address address) const {
  if (!log_) return nullptr;
  const jit::Method* last = nullptr;
  for (const jit::Method& method : log_->timeline.methods()) {
    if (method.pid == pid_ && method.range.contains(address)) last = &method;
  }
  return last;
}

void JitCode::name(Frame& frame, jit::Time earliest, jit::Time latest) const {
  if (frame.function) return;
  std::set<std::string_view> names;
  for (const jit::Method* method : candidatesAt(frame.address)) {
    if (!log_->hasTimes() || (method->loaded <= latest && earliest < method->unloaded))
      names.insert(method->name);
  }
  if (names.empty()) return;
  frame.function = names.size() == 1 ? std::string(*names.begin())
                                     : fmt::format("ambiguous: one of {} methods", names.size());
  if (!frame.module) frame.module = "JIT code";
}

}  // namespace memwalk

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/frame.hpp"
#include "jit/code_log.hpp"

namespace memwalk {

// The JIT code of one process at one moment. If the moment cannot be placed in the log, all the
// code that it ever had, so that an address may have several candidates.
class JitCode {
 public:
  JitCode() = default;
  JitCode(jit::CodeLog log, pid_t pid, std::optional<jit::Time> moment);

  const std::vector<const jit::Method*>& methods() const { return methods_; }
  bool hasTimes() const { return log_ && log_->hasTimes(); }

  // Where the method begins that `address` is in, if that is beyond doubt.
  std::optional<Address> startOf(Address address) const;
  // Names a frame that has no name yet. Of several candidates, none is picked.
  // Only code that was there at some time from `earliest` to `latest` counts.
  void name(Frame& frame, jit::Time earliest = 0, jit::Time latest = jit::kNever) const;
  // The last method that the process ever had at `address`, alive or not. Null if there was none.
  const jit::Method* lastMethodAt(Address address) const;

 private:
  std::vector<const jit::Method*> candidatesAt(Address address) const;

  std::unique_ptr<const jit::CodeLog> log_;
  pid_t pid_ = 0;
  std::vector<const jit::Method*> methods_;
};

}  // namespace memwalk

#include "questions/leaks/requested_check.hpp"

#include "target/annotations.hpp"

namespace memwalk {

RequestedCheck runRequestedCheck(const Analysis& analysis, LeaksQuestion question,
                                 const LeakPolicy& policy, std::optional<uint64_t> errorStatus) {
  constexpr uint64_t kLsansStatus = 23;
  const MemwalkCheckKind kind = analysis.annotations().check;
  const bool isValgrinds = kind == MEMWALK_CHECK_FULL || kind == MEMWALK_CHECK_QUICK;
  if (isValgrinds) question.listed.insert(LeakKind::Reachable);
  LeaksReport report = question.answer(analysis);

  RequestedCheck check;
  const std::array<Tally, MEMWALK_LEAK_COUNTS> counts = {
      report.requestedOf(kDefinite) + report.requestedOf(kIndirect), report.requestedOf(kPossible),
      report.requestedOf(kReachable), report.requestedOf(kSuppressed)};
  for (size_t i = 0; i < counts.size(); ++i) {
    check.answer.bytes[i] = counts.at(i).bytes;
    check.answer.blocks[i] = counts.at(i).blocks;
  }
  // What a running program can still reach is no leak, however strict the gate at its exit is.
  LeakPolicy whileRunning = policy;
  whileRunning.failOn.reset();
  const GateResult result = whileRunning.apply(report).gate;
  check.answer.result = result == GateResult::Pass   ? MEMWALK_NO_LEAKS
                        : result == GateResult::Fail ? MEMWALK_LEAKS
                                                     : MEMWALK_UNCHECKED;
  check.answer.exitStatus = static_cast<uint32_t>(errorStatus.value_or(kLsansStatus));
  // After a fatal check, the report at exit has the same leaks.
  if (result != GateResult::Pass && kind != MEMWALK_CHECK_QUICK && kind != MEMWALK_CHECK_FATAL)
    check.report = std::move(report);
  return check;
}

}  // namespace memwalk

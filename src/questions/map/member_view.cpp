#include "questions/map/member_view.hpp"

#include "base/parallel.hpp"
#include "questions/map/map_question.hpp"
#include "target/live/access.hpp"
#include "target/live/accounts/read_fork_parent.hpp"
#include "target/live/accounts/read_kernel_memory.hpp"
#include "target/live/exec_retry.hpp"
#include "target/live/outline.hpp"

namespace memwalk {

MemberView MemberView::copied(const Member& member, const AnalysisOptions& options) {
  MemberView view{member, examineMember(member, options)};
  view.sharedRuns = scanSharedMappings(view.target());
  view.map = answerMap(*view.analysis);
  return view;
}

MemberView MemberView::copiedIfPossible(const Member& member, const AnalysisOptions& options) {
  try {
    return copied(member, options);
  } catch (const ProcessExited&) {
    throw;
  } catch (const Error& reason) {
    MemberView view = OutsideViews({&member, 1}).next();
    view.whyNoCopy = reason;
    if (const auto* tooLong = dynamic_cast<const PauseTooLong*>(&reason))
      view.map.pauseNanoseconds = tooLong->paused().count();
    return view;
  }
}

MemberView OutsideViews::read(const Member& member) {
  MemberView view{member};
  Target& outline = view.outline;
  retryAcrossExec(member.pid, [&] { outline = outlineProcess(member.pid, Detail::Smaps); });
  view.sharedRuns = scanSharedMappings(outline);
  const pid_t task = requireLivingThread(member.pid);
  outline.forkParent = readForkParent(task, outline);
  {
    const std::lock_guard lock(socketsMutex_);
    outline.kernelMemory = readKernelMemory(task, outline.regions, sockets_);
  }
  view.map = answerMapFromOutside(outline);
  view.map.pauseNanoseconds = 0;
  return view;
}

MemberView OutsideViews::next() {
  constexpr size_t kViewsForEachWorker = 8;
  if (ready_.empty()) {
    ready_.resize(std::min(unread_.size(), kViewsForEachWorker * workerCount()));
    parallelFor(ready_.size(), [&](size_t i) {
      try {
        ready_[i] = read(unread_[i]);
      } catch (const Error&) {
        ready_[i] = std::current_exception();
      }
    });
    unread_ = unread_.subspan(ready_.size());
  }
  MEMWALK_CHECK(!ready_.empty());
  auto result = std::move(ready_.front());
  ready_.pop_front();
  if (const auto* failure = std::get_if<std::exception_ptr>(&result))
    std::rethrow_exception(*failure);
  return std::get<MemberView>(std::move(result));
}

}  // namespace memwalk

#include "explore/session.hpp"

#include "analysis/service_survey.hpp"
#include "base/error.hpp"
#include "questions/overview/service_overview.hpp"

namespace memwalk::explore {

Subject Session::begin(std::optional<int>& commandStatus) {
  if (std::holds_alternative<ServiceSpec>(spec_)) return listProcessesAgain({});
  const auto look = std::make_shared<Look>(examine(spec_, options_, commandStatus), name_);
  return {look,
          look->isLive() ? ProcessIdentity::of(look->analysis().target().pid) : ProcessIdentity()};
}

Subject Session::enterProcess(Subject subject, pid_t pid, const std::stop_token& stop) {
  // The list may be old, and its pid may now belong to another process.
  const Members members = findMembers(std::get<ServiceSpec>(spec_).selectors);
  if (std::ranges::count(members.running, pid, &Member::pid) == 0)
    throw Error("pid {} is no longer in the service. r reads its processes again.", pid);
  subject.process = ProcessIdentity::of(pid);
  subject.look = lookAt(pid, std::to_string(pid), stop);
  return subject;
}

Subject Session::lookAgain(Subject subject, const std::stop_token& stop) {
  const pid_t pid = subject.process.pid;
  if (!subject.process.isRunning())
    throw Error("pid {} has exited. Its last copy can still be explored, and w saves it.", pid);
  const SharedLook look = lookAt(pid, subject.service ? std::to_string(pid) : name_, stop);
  look->compareWith(*subject.look, stop);
  subject.look = look;
  return subject;
}

Subject Session::listProcessesAgain(Subject subject) const {
  subject.earlierService = subject.service;
  subject.service = std::make_shared<OverviewReport>(
      answerServiceOverview(std::get<ServiceSpec>(spec_), std::nullopt));
  return subject;
}

SharedLook Session::lookAt(pid_t pid, std::string name, const std::stop_token& stop) {
  const std::scoped_lock lock(pausing_);
  throwIfStopped(stop);
  return std::make_shared<Look>(examineMember({.pid = pid}, options_), std::move(name));
}

}  // namespace memwalk::explore

#pragma once

#include <functional>

#include "analysis/examine.hpp"
#include "report/header.hpp"
#include "target/service/seen_pages.hpp"

namespace memwalk {

// One pass over the processes of a service. They are looked at one at a time, the largest first,
// and one that fails is noted and leaves the rest to go on.
class ServiceSurvey {
 public:
  using Look = std::function<ReportHeader(const Member&)>;
  using Question = std::function<ReportHeader(const std::shared_ptr<const Analysis>&)>;

  // Finds the processes.
  explicit ServiceSurvey(const ServiceSpec& service);

  const std::vector<Member>& members() const { return members_.running; }
  // The cgroup that the service was named by. Else the one that all its processes are in, if any.
  std::optional<CgroupPath> cgroup() const;
  // Those that visit() could not read, though they are still running.
  std::vector<Member> unread() const;

  // `look` returns the header of its answer for that process, or throws Error.
  void visit(const Look& look);
  // The same, with a copy of each process that is released before the next is paused. It calls
  // noteInherited for each.
  void examineEach(const AnalysisOptions& options, const Question& question);
  // For a `look` whose sums count inherited blocks in each process. The header says so if it
  // matters.
  void noteInherited(const Target& target, const RepeatedPages& repeated);
  // For a `look` that had to do without the heap.
  void noteUnwalked(const Member& member, const Error& reason);

  // Of any one process, those that were paused in vain included.
  std::chrono::nanoseconds longestPause() const { return longestPause_; }
  // Throws Error unless some process was read.
  void requireAnswer() const;
  // With the warnings of all the processes, each said once, and the longest pause.
  ReportHeader header() const;

 private:
  struct Failure {
    Member member;
    std::string reason;
  };
  // A warning, and the processes that gave it.
  struct SharedWarning {
    Warning warning;
    bool isOfIncompleteAnswer = false;
    std::vector<uint64_t> pids;
  };

  void record(const ReportHeader& answer, const Member& member);
  void addWarningsOfProcesses(ReportHeader& header) const;
  static void addFailures(const std::vector<Failure>& failures, std::string_view what,
                          ReportHeader& header);

  ServiceSpec service_;
  Members members_;
  std::optional<ReportHeader> sum_;
  std::vector<Failure> unread_;
  std::vector<Failure> unwalked_;
  std::vector<SharedWarning> warnings_;
  std::chrono::nanoseconds longestPause_{};
  uint64_t anonymousBytes_ = 0;
  uint64_t inheritedBytes_ = 0;  // of those: the pages that an earlier process has too
};

std::shared_ptr<const Analysis> examineMember(const Member& member, const AnalysisOptions& options);

}  // namespace memwalk

#pragma once

#include <deque>
#include <mutex>

#include "analysis/service_survey.hpp"
#include "questions/map/map_report.hpp"
#include "target/live/accounts/socket_tables.hpp"

namespace memwalk {

// What is known of one process of a service: a copy of it, or else only what /proc tells.
struct MemberView {
  Member member;
  std::shared_ptr<const Analysis> analysis;
  Target outline;                   // if there is no analysis
  std::optional<Error> whyNoCopy;   // if one was tried for
  std::vector<PageRun> sharedRuns;  // from scanSharedMappings
  MapReport map;                    // of it alone. The pause is that of a failed copy too.

  // These throw Error.
  static MemberView copied(const Member& member, const AnalysisOptions& options);
  // Does without the copy if the process may not be attached to, or is too large for the pause.
  static MemberView copiedIfPossible(const Member& member, const AnalysisOptions& options);

  const Target& target() const { return analysis ? analysis->target() : outline; }
};

// The views of processes that are not to be paused. Nearly all the time goes to the kernel's walks
// of their page tables, so several are read at once.
class OutsideViews {
 public:
  explicit OutsideViews(std::span<const Member> members) : unread_(members) {}

  // Of each member in turn. Throws Error.
  MemberView next();

 private:
  MemberView read(const Member& member);

  std::span<const Member> unread_;
  std::deque<std::variant<MemberView, std::exception_ptr>> ready_;
  SocketTables sockets_;
  std::mutex socketsMutex_;
};

}  // namespace memwalk

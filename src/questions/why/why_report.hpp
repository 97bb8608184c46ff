#pragma once

#include "report/crash_rows.hpp"
#include "report/header.hpp"
#include "report/rows.hpp"

namespace memwalk {

struct BudgetUser {
  std::string owner;
  uint64_t amount = 0;
  std::optional<uint64_t> resident;

  static void jsonFields(auto& self, auto& field) {
    field("owner", self.owner);
    field("amount", self.amount);
    field("resident", self.resident);
  }
};

enum class FailureRole { Fatal, Aftermath, Survived, Harmless };
constexpr auto namesOf(FailureRole /*any*/) {
  return enumNames("fatal", "aftermath", "survived", "harmless");
}

struct FailureReport {
  std::string call;
  std::optional<uint64_t> error;  // unset for a death that no call announced
  std::optional<uint64_t> bytes;
  std::string cause;
  FailureRole role = FailureRole::Survived;
  uint64_t count = 1;
  std::optional<uint64_t> status;  // with which its process ended
  uint64_t pid = 0;
  uint64_t thread = 0;
  std::string program;
  // What malloc or pthread_create asked of the kernel.
  std::optional<std::string> systemCall;
  std::optional<uint64_t> systemCallBytes;

  std::optional<LimitReport> limit;
  std::optional<uint64_t> asked;  // of that limit
  std::string reason;
  std::vector<BudgetUser> users;
  std::vector<std::string> notes;
  std::vector<std::string> remedies;
  std::optional<uint64_t> ageNanoseconds;  // of one that a recording tells of
  std::vector<Frame> stack;

  static void jsonFields(auto& self, auto& field) {
    field("call", self.call);
    field("errno", self.error);
    field("bytes", self.bytes);
    field("cause", self.cause);
    field("role", self.role);
    field("count", self.count);
    field("status", self.status);
    field("pid", self.pid);
    field("thread", self.thread);
    field("program", self.program);
    field("system_call", self.systemCall);
    field("system_call_bytes", self.systemCallBytes);
    field("limit", self.limit);
    field("asked", self.asked);
    field("reason", self.reason);
    field("users", self.users);
    field("notes", self.notes);
    field("remedies", self.remedies);
    field.ifSet("age_ns", self.ageNanoseconds);
    field("stack", self.stack);
  }
};

struct RequestReport {
  uint64_t bytes = 0;
  std::optional<bool> wouldMap;
  std::optional<bool> wouldTouch;
  std::optional<std::string> cause;
  std::optional<std::string> reason;

  static void jsonFields(auto& self, auto& field) {
    field("bytes", self.bytes);
    field("would_map", self.wouldMap);
    field("would_touch", self.wouldTouch);
    field("cause", self.cause);
    field("reason", self.reason);
  }
};

// The failure at which a snapshot was taken.
struct OccasionReport {
  std::string text;
  uint64_t thread = 0;
  std::vector<Frame> stack;

  static void jsonFields(auto& self, auto& field) {
    field("text", self.text);
    field("thread", self.thread);
    field("stack", self.stack);
  }
};

struct WhyReport : ReportHeader {
  static constexpr std::string_view kCommand = "why";
  static const ReportType& reportType();
  std::vector<LimitReport> limits;  // the tightest first
  std::optional<uint64_t> largestGap;
  std::vector<FailureReport> failures;  // the oldest first
  std::optional<uint64_t> decisive;     // the position there of the one that matters
  std::optional<uint64_t> status;       // a command's
  std::optional<std::string> saved;
  std::optional<RequestReport> request;
  std::optional<DeathReport> death;
  std::vector<DamageReport> damage;  // looked for only after a crash
  std::optional<OccasionReport> occasion;
  std::vector<std::string> inferences;

  // Null if no failure mattered.
  const FailureReport* decisiveFailure() const {
    return decisive && *decisive < failures.size() ? &failures[*decisive] : nullptr;
  }

  static void jsonFields(auto& self, auto& field) {
    ReportHeader::jsonFields(self, field);
    field("limits", self.limits);
    field("largest_gap", self.largestGap);
    field("failures", self.failures);
    field("decisive", self.decisive);
    field.ifSet("status", self.status);
    field.ifSet("saved", self.saved);
    field.ifSet("request", self.request);
    field.ifSet("death", self.death);
    field("damage", self.damage);
    field.ifSet("occasion", self.occasion);
    field("inferences", self.inferences);
  }
};

namespace text {
void write(const WhyReport& report, Page& page);
}  // namespace text

namespace html {
Page pageOf(const WhyReport& report, RowLimit& limit);
}  // namespace html

}  // namespace memwalk

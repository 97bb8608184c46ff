#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/caveats.hpp"
#include "report/enum_names.hpp"

namespace memwalk {

// What the header of every report struct refers to. Reports are plain values. They hold none of the
// target's contents unless asked to, and a figure that cannot be known is an empty optional, never
// 0. json_codec.hpp explains their `jsonFields`, and report_hooks.hpp their `reportType`.

struct ReportType;

namespace html {
struct Page;
class RowLimit;
}  // namespace html

namespace text {
class Page;
}

enum class TargetKind { Process, Core, Snapshot, Command, Recording, Service };
constexpr auto namesOf(TargetKind /*any*/) {
  return enumNames("process", "core", "snapshot", "command", "recording", "service");
}

struct TargetInfo {
  std::optional<uint64_t> pid;
  std::string program;
  std::string arch;
  TargetKind source = TargetKind::Core;
  // A service has these in place of `pid`, and `program` is that of its largest process.
  std::optional<std::string> service;         // as a command line would name it
  std::optional<std::vector<uint64_t>> pids;  // of the processes that were read

  static void jsonFields(auto& self, auto& field) {
    field("pid", self.pid);
    field("program", self.program);
    field("arch", self.arch);
    field("source", self.source);
    field.ifSet("service", self.service);
    field.ifSet("pids", self.pids);
  }
};

struct ReportHeader : Caveats {
  TargetInfo target;
  std::optional<uint64_t> pauseNanoseconds;  // of a service, the longest of any process

  static void jsonFields(auto& self, auto& field) {
    field("target", self.target);
    field("complete", self.complete);
    field("warnings", self.warnings);
    field.ifSet("pause_ns", self.pauseNanoseconds);
  }
};

}  // namespace memwalk

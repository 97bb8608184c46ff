#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/address.hpp"
#include "report/header.hpp"

// Times are CLOCK_MONOTONIC nanoseconds, and unset where they come from a perf map, which has none.
namespace memwalk {

struct JitHeader : Caveats {
  std::string log;
  std::string format;  // log, jitdump or perf map

  static void jsonFields(auto& self, auto& field) {
    field("log", self.log);
    field("format", self.format);
    field("complete", self.complete);
    field("warnings", self.warnings);
  }
};

struct JitMethod {
  std::string name;
  std::vector<std::string> aliases;
  std::optional<uint64_t> pid;
  Address address;
  uint64_t bytes = 0;
  std::optional<uint64_t> loaded;
  std::optional<uint64_t> unloaded;
  std::optional<std::string> ended;
  bool inferred = false;
  std::optional<std::string> domain;

  static void jsonFields(auto& self, auto& field) {
    field("name", self.name);
    field("aliases", self.aliases);
    field("pid", self.pid);
    field("address", self.address);
    field("bytes", self.bytes);
    field("loaded", self.loaded);
    field("unloaded", self.unloaded);
    field("ended", self.ended);
    field("inferred", self.inferred);
    field("domain", self.domain);
  }
};

struct JitReuse {
  std::optional<uint64_t> pid;
  Address address;
  std::optional<uint64_t> time;
  std::string earlier;
  std::string later;
  std::optional<std::string> ended;  // why the earlier one did
  bool inferred = false;

  static void jsonFields(auto& self, auto& field) {
    field("pid", self.pid);
    field("address", self.address);
    field("time", self.time);
    field("earlier", self.earlier);
    field("later", self.later);
    field("ended", self.ended);
    field("inferred", self.inferred);
  }
};

struct JitProcess {
  std::optional<uint64_t> pid;
  std::vector<std::string> runtimes;
  uint64_t methods = 0;

  static void jsonFields(auto& self, auto& field) {
    field("pid", self.pid);
    field("runtimes", self.runtimes);
    field("methods", self.methods);
  }
};

struct JitAmbiguity {
  Address address;
  uint64_t bytes = 0;
  std::vector<std::string> names;

  static void jsonFields(auto& self, auto& field) {
    field("address", self.address);
    field("bytes", self.bytes);
    field("names", self.names);
  }
};

struct JitListReport : JitHeader {
  static constexpr std::string_view kCommand = "jit list";
  static const ReportType& reportType();
  std::vector<JitProcess> processes;
  std::optional<uint64_t> liveBytes;
  std::optional<uint64_t> peakBytes;
  std::optional<uint64_t> reuseCount;
  std::vector<JitMethod> methods;  // in the order of loading
  std::optional<std::vector<JitReuse>> reuses;
  std::optional<std::vector<JitAmbiguity>> ambiguous;  // of a perf map

  // Also those that `methods` does not list.
  uint64_t methodCount() const {
    uint64_t count = 0;
    for (const JitProcess& process : processes) count += process.methods;
    return count;
  }

  static void jsonFields(auto& self, auto& field) {
    JitHeader::jsonFields(self, field);
    field("processes", self.processes);
    field("live_bytes", self.liveBytes);
    field("peak_bytes", self.peakBytes);
    field("reuse_count", self.reuseCount);
    field.rows("methods", self.methods);
    field.rowsIfSet("reuses", self.reuses);
    field.rowsIfSet("ambiguous", self.ambiguous);
  }
};

struct JitSample {
  Address address;
  uint64_t time = 0;
  std::optional<std::string> name;
  std::optional<std::vector<std::string>> candidates;  // where a perf map has several

  static void jsonFields(auto& self, auto& field) {
    field("address", self.address);
    field("time", self.time);
    field("name", self.name);
    field.ifSet("candidates", self.candidates);
  }
};

struct JitResolveReport : JitHeader {
  static constexpr std::string_view kCommand = "jit resolve";
  static const ReportType& reportType();
  std::optional<Address> address;
  std::optional<uint64_t> time;
  std::vector<JitMethod> methods;
  std::optional<std::vector<JitSample>> samples;  // where many were asked for

  static void jsonFields(auto& self, auto& field) {
    JitHeader::jsonFields(self, field);
    field("address", self.address);
    field("time", self.time);
    field.rows("methods", self.methods);
    field.rowsIfSet("samples", self.samples);
  }
};

struct JitMapFile {
  std::string file;
  std::optional<uint64_t> pid;
  std::optional<uint64_t> from;
  std::optional<uint64_t> until;  // unset for the last
  uint64_t methods = 0;

  static void jsonFields(auto& self, auto& field) {
    field("file", self.file);
    field("pid", self.pid);
    field("from", self.from);
    field("until", self.until);
    field("methods", self.methods);
  }
};

struct JitMapsReport : JitHeader {
  static constexpr std::string_view kCommand = "jit maps";
  static const ReportType& reportType();
  std::string directory;
  std::vector<JitMapFile> maps;

  static void jsonFields(auto& self, auto& field) {
    JitHeader::jsonFields(self, field);
    field("directory", self.directory);
    field.rows("maps", self.maps);
  }
};

namespace text {
void write(const JitListReport& report, Page& page);
void write(const JitResolveReport& report, Page& page);
void write(const JitMapsReport& report, Page& page);
}  // namespace text

namespace html {
Page pageOf(const JitListReport& report, RowLimit& limit);
}  // namespace html

}  // namespace memwalk

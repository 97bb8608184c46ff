#pragma once

#include "questions/jit/jit_reports.hpp"

// What the verbs that work with perf report.
namespace memwalk {

enum class CodeKind {
  Jit,
  Ambiguous,  // a perf map has several names for it
  Unlogged,   // in neither the log nor a file
  Native,
  Kernel,
  Unknown,  // in no mapping that perf saw
};
constexpr auto namesOf(CodeKind /*any*/) {
  return enumNames("jit", "ambiguous", "unlogged", "native", "kernel", "unknown");
}

struct ProfiledFunction {
  std::string name;
  CodeKind kind = CodeKind::Unknown;
  std::optional<std::string> module;
  uint64_t self = 0;
  uint64_t total = 0;  // with what it called

  static void jsonFields(auto& self, auto& field) {
    field("name", self.name);
    field("kind", self.kind);
    field("module", self.module);
    field("self", self.self);
    field("total", self.total);
  }
};

struct ProfiledStack {
  std::vector<std::string> frames;  // innermost first
  uint64_t samples = 0;

  static void jsonFields(auto& self, auto& field) {
    field("frames", self.frames);
    field("samples", self.samples);
  }
};

struct ProfiledSample {
  uint64_t pid = 0;
  uint64_t time = 0;
  Address address;
  std::string name;
  CodeKind kind = CodeKind::Unknown;

  static void jsonFields(auto& self, auto& field) {
    field("pid", self.pid);
    field("time", self.time);
    field("address", self.address);
    field("name", self.name);
    field("kind", self.kind);
  }
};

struct JitProfileReport : JitHeader {
  static constexpr std::string_view kCommand = "jit report";
  static const ReportType& reportType();
  std::string perfData;
  uint64_t sampleCount = 0;
  bool callChains = false;
  std::vector<ProfiledFunction> functions;  // most samples first, as are the stacks
  std::vector<ProfiledStack> stacks;
  std::optional<std::vector<ProfiledSample>> samples;

  uint64_t samplesIn(CodeKind kind) const {
    uint64_t sum = 0;
    for (const ProfiledFunction& function : functions)
      sum += function.kind == kind ? function.self : 0;
    return sum;
  }

  static void jsonFields(auto& self, auto& field) {
    JitHeader::jsonFields(self, field);
    field("perf_data", self.perfData);
    field("sample_count", self.sampleCount);
    field("call_chains", self.callChains);
    field.rows("functions", self.functions);
    field.rows("stacks", self.stacks);
    field.rowsIfSet("samples", self.samples);
  }
};

struct JitdumpFile {
  std::string file;
  uint64_t pid = 0;
  uint64_t methods = 0;

  static void jsonFields(auto& self, auto& field) {
    field("file", self.file);
    field("pid", self.pid);
    field("methods", self.methods);
  }
};

struct JitExportReport : JitHeader {
  static constexpr std::string_view kCommand = "jit export";
  static const ReportType& reportType();
  std::string directory;
  std::vector<JitdumpFile> dumps;
  std::optional<std::string> perfData;  // the copy for perf inject

  static void jsonFields(auto& self, auto& field) {
    JitHeader::jsonFields(self, field);
    field("directory", self.directory);
    field.rows("dumps", self.dumps);
    field("perf_data", self.perfData);
  }
};

namespace text {
void write(const JitProfileReport& report, Page& page);
void write(const JitExportReport& report, Page& page);
}  // namespace text

}  // namespace memwalk

#pragma once

#include <map>

#include "base/address.hpp"
#include "base/footprint.hpp"
#include "questions/map/process_report.hpp"
#include "report/header.hpp"

namespace memwalk {

struct OwnerHeap {
  std::string allocator;
  Tally used;
  Tally free;
  bool managed = false;
  std::optional<HeapPages> pages;

  static void jsonFields(auto& self, auto& field) {
    field("allocator", self.allocator);
    field("used", self.used);
    field("free", self.free);
    field("managed", self.managed);
    field("pages", self.pages);
  }
};

struct OwnerReport : Footprint {
  std::string owner;
  std::string kind;
  std::optional<OwnerHeap> heap;

  static void jsonFields(auto& self, auto& field) {
    field("owner", self.owner);
    field("kind", self.kind);
    Footprint::jsonFields(self, field);
    field.ifSet("heap", self.heap);
  }
};

// A mapping, or the part of it that has one owner.
struct RegionReport : Footprint {
  Address address;
  std::string permissions;
  std::string name;
  std::string owner;
  std::optional<uint64_t> pid;  // in a service

  static void jsonFields(auto& self, auto& field) {
    field("address", self.address);
    field("permissions", self.permissions);
    field("name", self.name);
    field("owner", self.owner);
    field.ifSet("pid", self.pid);
    Footprint::jsonFields(self, field);
  }
};

struct JitCodeReport {
  std::string name;
  Address address;
  uint64_t bytes = 0;
  bool ambiguous = false;  // another overlaps it, and which of them is there is not known

  static void jsonFields(auto& self, auto& field) {
    field("name", self.name);
    field("address", self.address);
    field("bytes", self.bytes);
    field("ambiguous", self.ambiguous);
  }
};

// Memory that the process causes outside its mappings.
struct KernelReport {
  enum class What : uint8_t { PageTables, Files, Sockets, Pipes };

  What what = What::PageTables;
  uint64_t bytes = 0;

  static void jsonFields(auto& self, auto& field) {
    field("what", self.what);
    field("bytes", self.bytes);
  }
};
constexpr auto namesOf(KernelReport::What /*any*/) {
  return enumNames("page-tables", "files", "sockets", "pipes");
}

struct MapReport : ReportHeader {
  static constexpr std::string_view kCommand = "map";
  static const ReportType& reportType();
  Footprint total;
  std::vector<OwnerReport> owners;  // the most resident first
  std::vector<RegionReport> regions;
  std::optional<std::vector<JitCodeReport>> jitCode;  // the largest first
  std::optional<std::vector<KernelReport>> kernel;    // the same; a plain core does not say
  std::optional<uint64_t> forkedFrom;  // the pid of a parent that it shares pages with
  std::optional<std::vector<ProcessReport>> processes;  // of a service

  static void jsonFields(auto& self, auto& field) {
    ReportHeader::jsonFields(self, field);
    field.ifSet("processes", self.processes);
    field("total", self.total);
    field.rows("owners", self.owners);
    field.rows("regions", self.regions);
    field("kernel", self.kernel);
    field("forked_from", self.forkedFrom);
    field.ifSet("jit_code", self.jitCode);
  }
};

inline std::map<std::string, HeapPages> pagesByAllocator(const std::vector<OwnerReport>& owners) {
  std::map<std::string, HeapPages> heaps;
  for (const OwnerReport& owner : owners) {
    if (owner.heap && owner.heap->pages) heaps[owner.heap->allocator] += *owner.heap->pages;
  }
  return heaps;
}

namespace text {
void write(const MapReport& report, Page& page);
}  // namespace text

namespace html {
Page pageOf(const MapReport& report, RowLimit& limit);
}  // namespace html

}  // namespace memwalk

#pragma once

#include "report/header.hpp"

namespace memwalk {

struct SnapshotReport : ReportHeader {
  static constexpr std::string_view kCommand = "snapshot";
  static const ReportType& reportType();
  std::string file;
  uint64_t bytes = 0;  // on disk

  static void jsonFields(auto& self, auto& field) {
    ReportHeader::jsonFields(self, field);
    field("file", self.file);
    field("bytes", self.bytes);
  }
};

namespace text {
void write(const SnapshotReport& report, Page& page);
}  // namespace text

}  // namespace memwalk

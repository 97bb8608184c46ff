#pragma once

#include "questions/map/process_report.hpp"
#include "report/header.hpp"
#include "report/html/parts.hpp"

namespace memwalk {

// Processes that are shown as one: those of a program that a process of the same program started,
// or those of it that something else started.
struct ProcessRow {
  std::string program;
  bool isForked = false;
  std::vector<uint64_t> pids;
  // Unset if they could not be read.
  Footprint::Figure privateBytes;
  Footprint::Figure mostShared;  // by any one of them: a sum would count the same pages many times
  Footprint::Figure proportional;

  std::string label() const;
};

// The largest first. `apart` has a row of its own.
std::vector<ProcessRow> foldProcesses(const std::vector<ProcessReport>& processes,
                                      std::optional<uint64_t> apart);

inline constexpr std::string_view kProcessesCaption = "The processes";

namespace text {
void writeProcesses(const std::vector<ProcessReport>& processes, std::optional<uint64_t> outlier,
                    Page& page);
}  // namespace text

namespace html {
Part processesSection(const std::vector<ProcessReport>& processes, std::optional<uint64_t> outlier,
                      RowLimit& limit);
}  // namespace html

}  // namespace memwalk

#pragma once

#include "questions/map/process_report.hpp"
#include "report/header.hpp"
#include "report/html/parts.hpp"

namespace memwalk {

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

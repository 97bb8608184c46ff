#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

// These throw Error.
Report loadReport(const std::string& path, ReportTypes types);
// Also checks that the verb can show it.
Report loadReportFor(const Invocation& invocation, const std::string& path);
// The same, if the first operand is a JSON file.
std::optional<Report> loadIfSavedReport(const Invocation& invocation);

}  // namespace memwalk::cli

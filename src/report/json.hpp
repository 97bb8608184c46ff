#pragma once

#include <iosfwd>
#include <string>
#include <string_view>

#include "report/report.hpp"

namespace memwalk {

// The version of the JSON reports. Names are a contract: add freely, but never rename or remove.
inline constexpr uint64_t kJsonSchema = 1;

void writeJson(const Report& report, const Presentation& presentation, std::ostream& out);
void writeJsonSchema(ReportTypes types, std::ostream& out);

// Whether `head`, the start of a file, is that of a JSON object.
bool looksLikeJson(std::string_view head);

// Reads what writeJson wrote of one of `types`. Throws Error, naming the file by `path`.
Report readJson(std::string_view text, const std::string& path, ReportTypes types);

}  // namespace memwalk

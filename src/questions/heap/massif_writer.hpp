#pragma once

#include "questions/heap/heap_report.hpp"
#include "report/exports/profile.hpp"
#include "report/formats.hpp"

namespace memwalk {

bool isOurMassif(std::string_view text);
inline constexpr Format kMassif{.name = "massif",
                                .extension = ".massif",
                                .need = Format::Need::Paths,
                                .recognises = isOurMassif};

// A snapshot for each moment of the timeline. A report that has none gets one, from `profile`.
void writeMassif(const HeapReport& report, const Profile& profile, std::ostream& out);

}  // namespace memwalk

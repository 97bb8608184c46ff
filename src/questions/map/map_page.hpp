#pragma once

#include "questions/map/map_report.hpp"
#include "report/html/parts.hpp"

namespace memwalk::html {

// The parts of the map's page that the one screen has too.
std::string headlineOf(const Footprint& total);
Part whereSection(const Footprint& total, const std::vector<OwnerReport>& owners, RowLimit& limit);
Part kernelSection(const std::optional<std::vector<KernelReport>>& kernel);
Part ownersSection(std::span<const OwnerReport> owners);

}  // namespace memwalk::html

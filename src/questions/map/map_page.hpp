#pragma once

#include "questions/map/slices.hpp"
#include "report/html/parts.hpp"

namespace memwalk::html {

// The parts of the map's page that the one screen has too.
Part whereSection(const Footprint& total, std::vector<Slice> slices, std::string_view explanation);
Part kernelSection(const std::optional<std::vector<KernelReport>>& kernel);

}  // namespace memwalk::html

#pragma once

#include "analysis/analysis.hpp"

namespace memwalk {

std::shared_ptr<const ObjectGraph> makeObjectGraph(std::shared_ptr<const Analysis> analysis);

}  // namespace memwalk

#pragma once

#include "serve/monitor_state.hpp"

namespace memwalk {

// In Prometheus's text format. Of each process, `top` owners and groups are named, and the rest
// summed.
std::string metricsOf(const MonitorState& monitor, size_t top);

}  // namespace memwalk

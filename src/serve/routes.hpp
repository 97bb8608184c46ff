#pragma once

#include "serve/http_server.hpp"
#include "serve/monitor_state.hpp"

namespace memwalk {

// `target` is a path with its query. `top` is as for metricsOf.
HttpReply answerRequest(std::string_view target, const MonitorState& monitor, size_t top);

}  // namespace memwalk

#include "serve/routes.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "serve/exposition.hpp"
#include "serve/metrics.hpp"

namespace memwalk {
namespace {

using Status = HttpReply::Status;

std::string percentDecoded(std::string_view text) {
  constexpr int kHex = 16;
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = text[at] == '%' ? parseNumber(text.substr(at + 1, 2), kHex) : std::nullopt;
    decoded += byte ? static_cast<char>(*byte) : text[at] == '+' ? ' ' : text[at];
    if (byte) at += 2;
  }
  return decoded;
}

// Profile stores add parameters of their own, which do not apply.
bool isChosen(std::string_view query, pid_t pid, const ProcessState& process) {
  while (!query.empty()) {
    std::string_view value = takeUntil(query, '&');
    const std::string_view key = takeUntil(value, '=');
    if (key == "pid" && value != std::to_string(pid)) return false;
    if (key == "name" && percentDecoded(value) != process.name) return false;
  }
  return true;
}

HttpReply profileOf(const ProcessState& process) {
  if (process.sample && process.sample->profile)
    return {Status::Ok, *process.sample->profile, "application/octet-stream"};
  if (process.sample)
    return {Status::Unavailable,
            "The heap of this process cannot be read. memwalk heap says why.\n"};
  return {Status::Unavailable, fmt::format("There is no sample yet: {}\n",
                                           printable(process.failure.value_or("try again.")))};
}

HttpReply chooseProfile(std::string_view query, const MonitorState& monitor) {
  std::vector<const ProcessState*> chosen;
  std::string choices;
  for (const auto& [pid, process] : monitor.processes) {
    if (!isChosen(query, pid, process)) continue;
    chosen.push_back(&process);
    choices += fmt::format("?pid={}  {}\n", pid, printable(process.name));
  }
  if (chosen.empty()) return {Status::NotFound, "No such process is being watched.\n"};
  if (chosen.size() > 1)
    return {Status::Conflict, "Several processes match. Choose one:\n" + choices};
  return profileOf(*chosen.front());
}

}  // namespace

HttpReply answerRequest(std::string_view target, const MonitorState& monitor, size_t top) {
  const std::string_view path = takeUntil(target, '?');
  if (path == "/metrics") return {Status::Ok, metricsOf(monitor, top), Exposition::kContentType};
  if (path == "/debug/pprof/heap") return chooseProfile(target, monitor);
  return {path == "/" ? Status::Ok : Status::NotFound,
          "memwalk serves /metrics and /debug/pprof/heap.\n"};
}

}  // namespace memwalk

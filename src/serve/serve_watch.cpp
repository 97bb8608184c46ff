#include "serve/serve_watch.hpp"

#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "questions/watch/watch_loop.hpp"
#include "serve/process_monitor.hpp"
#include "serve/routes.hpp"
#include "verb/analysis_options.hpp"
#include "verb/verb_context.hpp"

namespace memwalk::cli {
namespace {

constexpr auto kUsualServingInterval = std::chrono::seconds(60);
constexpr uint64_t kUsualSeries = 20;
constexpr uint64_t kMostSeries = 1000;

std::pair<std::string, uint16_t> listeningAddressOf(const Invocation& invocation) {
  const std::string given = invocation.text("--listen");
  const size_t colon = given.rfind(':');
  const bool hasHost = colon != std::string::npos;
  const std::optional<uint64_t> port = parseNumber(hasHost ? given.substr(colon + 1) : given);
  std::string host = hasHost ? given.substr(0, colon) : "";
  const bool isBracketed = host.starts_with('[') && host.ends_with(']');
  if (!port || *port > UINT16_MAX || (!isBracketed && host.find(':') != std::string::npos))
    throw UsageError(
        "--listen takes a port, or an address and a port as in 127.0.0.1:9464, not '{}'.", given);
  if (isBracketed) host = host.substr(1, host.size() - 2);
  return {host.empty() || host == "localhost" ? "127.0.0.1" : host, static_cast<uint16_t>(*port)};
}

ProcessSelector selectorOf(const std::string& word) {
  constexpr std::string_view kNamePrefix = "name:";
  if (hasServicePrefix(word)) return {word, std::nullopt, resolveService({word})};
  if (word.starts_with(kNamePrefix) && word != kNamePrefix)
    return {word.substr(kNamePrefix.size())};
  if (word.empty() || word == kNamePrefix || word.find('/') != std::string::npos)
    throw UsageError(
        "--listen follows a process by its pid, or its name with no directory, not '{}'.", word);
  if (!word.starts_with("pid:") && !parseNumber(word)) return {word};
  const pid_t pid = std::get<ProcessSpec>(resolveTarget(word)).pid;
  return {std::to_string(pid), pid};
}

std::vector<ProcessSelector> selectorsOf(const Invocation& invocation) {
  if (!invocation.target || invocation.command)
    throw UsageError("name the processes to follow, as in: memwalk watch --listen 9464 nginx");
  std::vector<ProcessSelector> wanted = {selectorOf(*invocation.target)};
  for (const std::string& word : invocation.operands) wanted.push_back(selectorOf(word));
  return wanted;
}

}  // namespace

int serveWatch(const Invocation& invocation) {
  for (const char* option : {"--count", "--output", "--format", "--json"}) {
    if (invocation.has(option))
      throw UsageError("--listen serves until it is stopped, and writes no report. Leave out {}.",
                       option);
  }
  const auto [address, port] = listeningAddressOf(invocation);
  const SamplingSchedule schedule = scheduleOf(invocation, kUsualServingInterval);
  const size_t top = invocation.number("--top", 0, kMostSeries).value_or(kUsualSeries);
  const AnalysisOptions options = analysisOptionsOf(invocation);
  const auto makeSampler = [&](pid_t pid) {
    Sampler sampler(ProcessSpec{pid}, invocation.text("--by", "type"), options, schedule);
    sampler.addProfiles();
    return sampler;
  };
  ProcessMonitor monitor(selectorsOf(invocation), makeSampler, complain);

  volunteerForOomKiller();
  endWatchOnInterrupt();
  const HttpServer server(address, port, [&](std::string_view target) {
    return answerRequest(target, monitor.state(), top);
  });
  complain(fmt::format("serving {}/metrics", server.url()));
  while (!isWatchInterrupted()) {
    const ProcessMonitor::Clock::time_point due = monitor.step();
    std::this_thread::sleep_until(
        std::min(due, ProcessMonitor::Clock::now() + kInterruptCheckInterval));
  }
  return 0;
}

}  // namespace memwalk::cli

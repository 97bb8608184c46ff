#include "questions/jit/log_verbs.hpp"

#include <unistd.h>

#include <iostream>
#include <sstream>

#include "base/error.hpp"
#include "base/lines.hpp"
#include "jit/time.hpp"
#include "questions/jit/jit_verbs.hpp"
#include "questions/jit/map_files.hpp"
#include "verb/output.hpp"
#include "verb/saved_report.hpp"

namespace memwalk::cli {
namespace {

int runJitList(const Invocation& invocation) {
  const Output output(invocation, "--output");
  if (const std::optional<Report> saved = loadIfSavedReport(invocation)) {
    output.write(*saved);
    return 0;
  }
  const jit::CodeLog log = openCodeLog(invocation);
  const bool withReuses = invocation.has("--reused") || output.need() == Format::Need::Charts;
  output.write(answerJitList(log, wantedPid(invocation, log), withReuses));
  return 0;
}

std::vector<jit::Sample> readSamples(pid_t pid, bool needsTimes) {
  std::ostringstream input;
  input << std::cin.rdbuf();
  std::vector<jit::Sample> samples;
  forEachLine(input.view(), [&](uint64_t number, std::string_view line) {
    const std::optional<uint64_t> address = parseHex(takeWord(line));
    const std::optional<jit::Time> time = line.empty() && !needsTimes ? 0 : jit::parseTime(line);
    if (!address || !time) {
      throw Error("line {} of the input is not ADDRESS TIME, as in 7f3a12c0 123.456789s.", number);
    }
    samples.push_back({pid, {*address}, *time});
  });
  return samples;
}

int runJitResolve(const Invocation& invocation) {
  const Output output(invocation, "--output");
  const std::string word = invocation.operands.empty() ? "-" : invocation.operands.front();
  const std::optional<uint64_t> address = parseHex(word);
  const std::optional<jit::Time> time = jit::parseTime(invocation.text("--at"));
  if (!address && (word != "-" || (invocation.operands.empty() && isatty(STDIN_FILENO) != 0)))
    throw UsageError("give an address in hexadecimal, or ADDRESS TIME lines on standard input.");
  if (invocation.has("--at") && !time) {
    throw UsageError("--at takes nanoseconds, or seconds such as 123.456789s, not '{}'.",
                     invocation.text("--at"));
  }
  if (time && !address) throw UsageError("--at goes with an address. Lines have their own times.");

  const jit::CodeLog log = openCodeLog(invocation);
  const std::optional<pid_t> pid = wantedPid(invocation, log);
  if (address) {
    JitResolveReport report = answerJitResolve(log, pid, {*address}, time);
    // perf prints hexadecimal with no 0x, so digits alone are decimal only if that finds a method.
    if (const auto decimal = parseNumber(word); decimal && report.methods.empty()) {
      JitResolveReport other = answerJitResolve(log, pid, {*decimal}, time);
      if (!other.methods.empty()) report = std::move(other);
    }
    output.write(report);
    return 0;
  }
  output.writeLines(
      answerJitResolve(log, readSamples(jit::chooseProcess(log, pid), log.hasTimes())));
  return 0;
}

int runJitMaps(const Invocation& invocation) {
  const Output output(invocation, "--report");
  const std::string directory = invocation.text("--output");
  if (directory.empty() || directory == "-")
    throw UsageError("name the directory for the maps, as in -o maps.");
  const jit::CodeLog log = openCodeLog(invocation);
  output.write(
      writeMapFiles(log, wantedPid(invocation, log), directory, invocation.has("--force")));
  return 0;
}

}  // namespace

std::vector<Option> jitOptions(std::vector<Option> own, const Option& destination) {
  own.push_back({"--pid", "PID", "Only this process of the log"});
  for (Option& option : Output::options(destination)) own.push_back(std::move(option));
  return own;
}

jit::CodeLog openCodeLog(const Invocation& invocation) {
  if (!invocation.target || invocation.command)
    throw UsageError("name a log, jitdump or perf map. See memwalk {} --help.",
                     invocation.verb->name);
  return jit::readCodeLog(*invocation.target);
}

std::optional<pid_t> wantedPid(const Invocation& invocation, const jit::CodeLog& log) {
  const std::optional<uint64_t> pid = invocation.number("--pid", 1, INT32_MAX);
  if (!pid) return std::nullopt;
  return jit::chooseProcess(log, static_cast<pid_t>(*pid));
}

Verb jitListVerb() {
  return {
      .name = "jit list",
      .summary = "The JIT code in a log, and how long each method lived",
      .examples =
          "  memwalk jit list app.jit              each method, with its lifetime\n"
          "  memwalk jit list app.jit --reused     which method replaced which, and why\n"
          "  memwalk jit list /tmp/perf-4121.map   where a perf map is ambiguous\n",
      .options = jitOptions({{"--reused", "", "List each reuse of an address"}}),
      .run = runJitList,
      .footer = kLogFooter,
      .usage = "LOG",
      .reports = {&JitListReport::reportType()},
  };
}

Verb jitResolveVerb() {
  return {
      .name = "jit resolve",
      .summary = "Which JIT method was at an address, at a time",
      .examples =
          "  memwalk jit resolve app.jit 0x41a2f0c0 --at 812.40211s\n"
          "  memwalk jit resolve app.jit 0x41a2f0c0     every method that was ever there\n"
          "  memwalk jit resolve app.jit < samples      many ADDRESS TIME lines\n",
      .options = jitOptions(
          {{"--at", "TIME", "CLOCK_MONOTONIC nanoseconds, or seconds as in 123.456789s"}}),
      .run = runJitResolve,
      .footer = kLogFooter,
      .usage = "LOG [ADDRESS]",
      .moreOperands = 1,
      .reports = {&JitResolveReport::reportType()},
  };
}

Verb jitMapsVerb() {
  return {
      .name = "jit maps",
      .summary = "Split a log into perf maps that never mix two methods",
      .examples =
          "  memwalk jit maps app.jit -o maps     the maps, and index.json with their times\n",
      .options = jitOptions({{"--output", "DIR", "Write the maps here", {}, "-o"}},
                            {"--report", "FILE", "Write the summary here"}),
      .run = runJitMaps,
      .footer = kLogFooter,
      .usage = "LOG -o DIR",
      .reports = {&JitMapsReport::reportType()},
  };
}

}  // namespace memwalk::cli

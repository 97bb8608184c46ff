#include <fmt/core.h>

#include <map>
#include <ostream>

#include "base/text.hpp"
#include "questions/leaks/leak_formats.hpp"
#include "report/recognition.hpp"

namespace memwalk {
namespace {

std::string xmlEscaped(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    switch (character) {
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '&': escaped += "&amp;"; break;
      default: escaped += character;
    }
  }
  return escaped;
}

std::string xmlText(std::string_view name, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>\n", name, xmlEscaped(printable(text)));
}

std::string xmlNumber(std::string_view name, uint64_t number) {
  return xmlText(name, std::to_string(number));
}

std::string xmlParent(std::string_view name, std::string_view children) {
  return fmt::format("<{0}>\n{1}</{0}>\n", name, children);
}

std::string xmlFrame(const Frame& frame) {
  std::string parts = xmlText("ip", hex(frame.address));
  if (frame.modulePath) parts += xmlText("obj", *frame.modulePath);
  if (frame.function) parts += xmlText("fn", *frame.function);
  if (frame.file) {
    if (const size_t slash = frame.file->rfind('/'); slash != std::string::npos)
      parts += xmlText("dir", frame.file->substr(0, slash));
    parts += xmlText("file", baseName(*frame.file));
  }
  if (frame.line) parts += xmlNumber("line", *frame.line);
  return xmlParent("frame", parts);
}

std::string xmlStack(const LeakGroup& group) {
  std::string frames;
  for (const Frame& frame : group.wholeStack()) frames += xmlFrame(frame);
  return xmlParent("stack", frames.empty() ? xmlFrame({}) : frames);  // readers expect one
}

std::string xmlError(const LeakGroup& group, size_t position, size_t count) {
  static const std::map<std::string_view, std::string_view> kNames = {
      {kDefinite.name, "Leak_DefinitelyLost"},
      {kIndirect.name, "Leak_IndirectlyLost"},
      {kPossible.name, "Leak_PossiblyLost"},
      {kReachable.name, "Leak_StillReachable"}};
  const uint64_t bytes = group.requested.value_or(group.bytes) + group.heldBytesAsRequested();
  std::string error = xmlText("unique", hex(position)) + xmlNumber("tid", 1) +
                      xmlText("kind", kNames.at(group.kind));
  error += xmlParent("xwhat", xmlText("text", describeLossRecord(group, position, count)) +
                                  xmlNumber("leakedbytes", bytes) +
                                  xmlNumber("leakedblocks", group.blocks));
  error += xmlStack(group);
  if (group.type)
    error += xmlText("auxwhat", (group.guessed ? "Guessed type: " : "Type: ") + *group.type);
  error += xmlParent("suppression", xmlParent("rawtext", xmlEscaped(suppressionFor(group)) + "\n"));
  return xmlParent("error", error);
}

std::string xmlStatus(std::string_view state) {
  return xmlParent("status", xmlText("state", state) + xmlText("time", "00:00:00:00.000"));
}

std::string xmlSuppressionCounts(const LeaksReport& report) {
  std::string pairs;
  for (const SuppressionUse& use : report.suppressions) {
    if (use.blocks != 0)
      pairs += xmlParent("pair", xmlNumber("count", use.blocks) + xmlText("name", use.rule));
  }
  return xmlParent("suppcounts", pairs);
}

}  // namespace

bool isOurValgrindXml(std::string_view text) {
  return matchesAny(text, {"<?xml *\n<valgrindoutput>\n*<preamble>\n<line>memwalk leaks</line>*"});
}

void writeValgrindXml(const LeaksReport& leaks, const Presentation& presentation,
                      std::ostream& out) {
  constexpr uint64_t kProtocol = 4;
  std::vector<const LeakGroup*> errors = leaks.errors();
  errors.resize(std::min(errors.size(), presentation.mostRows()));
  out << "<?xml version=\"1.0\"?>\n<valgrindoutput>\n"
      << xmlNumber("protocolversion", kProtocol) << xmlText("protocoltool", "memcheck")
      << xmlParent("preamble", xmlText("line", "memwalk leaks"))
      << xmlNumber("pid", leaks.target.pid.value_or(0)) << xmlNumber("ppid", 0)
      << xmlText("tool", "memcheck")
      << xmlParent("args", xmlParent("vargv", xmlText("exe", "memwalk")) +
                               xmlParent("argv", xmlText("exe", leaks.target.program)))
      << xmlStatus("RUNNING") << xmlStatus("FINISHED");
  for (size_t position = 0; position < errors.size(); ++position)
    out << xmlError(*errors[position], position, errors.size());
  out << xmlParent("errorcounts", "") << xmlSuppressionCounts(leaks) << "</valgrindoutput>\n";
}

}  // namespace memwalk

#include "report/recognition.hpp"

#include <fnmatch.h>
#include <zlib.h>

#include <algorithm>
#include <string>

#include "base/text.hpp"

namespace memwalk {
namespace {

constexpr size_t kOpeningBytes = 8192;

template <class Test>
bool everyLineIs(std::string_view text, Test test) {
  while (!text.empty()) {
    if (!test(takeUntil(text, '\n'))) return false;
  }
  return true;
}

// A text report opens with a paragraph that names its subject, and then gives its conclusion.
bool isTextReport(std::string_view text, ReportTypes types) {
  std::string opening(text.substr(0, std::min(text.find("\n\n"), kOpeningBytes)));
  const size_t lines = std::ranges::count(opening, '\n');
  std::ranges::replace(opening, '\n', ' ');
  constexpr size_t kMostLines = 8;
  if (lines > kMostLines) return false;
  return matchesAny(opening,
                    {"* (?(as it exited, |snapshot of |recording of |core of )pid +([0-9])): *",
                     "* (+([0-9,]) process?(es)): *", "an unknown process (core): *"}) ||
         std::ranges::any_of(types, [&](const ReportType* type) {
           return matchesAny(opening, type->textOpenings);
         });
}

bool isListReport(std::string_view text, ReportTypes types) {
  const std::string_view line = takeUntil(text, '\n');
  return std::ranges::any_of(
      types, [&](const ReportType* type) { return matchesAny(line, type->firstLines); });
}

bool isInVerbsOwnFormat(std::string_view text, ReportTypes types) {
  return std::ranges::any_of(formatsOf(types), [&](const Format* format) {
    return format->recognises != nullptr && format->recognises(text);
  });
}

std::string withoutSpaces(std::string text) {
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n'; });
  return text;
}

bool isJsonReport(std::string_view text, ReportTypes types) {
  const std::string compact = withoutSpaces(std::string(text.substr(0, kOpeningBytes)));
  return std::ranges::any_of(types, [&](const ReportType* type) {
    const std::string pattern =
        R"({"schema":+([0-9]),"command":")" + withoutSpaces(std::string(type->command)) + "\",*";
    return matchesAny(compact, {pattern.c_str()});
  });
}

// V8's own snapshots have more members after "edge_types".
bool isHeapSnapshotReport(std::string_view text) {
  return text.starts_with(R"({"snapshot":{"meta":)") &&
         matchesAny(text, {R"(*"string_or_number","node"]},"node_count":*)"});
}

bool isHtmlReport(std::string_view text) {
  return matchesAny(text, {"<!doctype html>\n*\n<title>memwalk</title>\n<style>*"});
}

bool isFoldedReport(std::string_view text) {
  return everyLineIs(text, [](std::string_view line) {
    const size_t space = line.rfind(' ');
    return space != std::string_view::npos && parseNumber(line.substr(space + 1));
  });
}

// Ours begin with the string table, and name their sample types soon after.
bool isPprofReport(std::string_view head) {
  constexpr int kWithGzipHeader = MAX_WBITS + 16;
  z_stream stream{};
  if (!head.starts_with("\x1f\x8b") || inflateInit2(&stream, kWithGzipHeader) != Z_OK) return false;
  std::string packed(head);
  std::string profile(8 * kOpeningBytes, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  stream.next_out = reinterpret_cast<Bytef*>(profile.data());
  stream.avail_out = static_cast<uInt>(profile.size());
  inflate(&stream, Z_SYNC_FLUSH);
  inflateEnd(&stream);
  return profile.starts_with(std::string_view("\x32\x00", 2)) &&
         profile.find("\x32\x0dinuse_objects") != std::string::npos;
}

}  // namespace

bool matchesAny(std::string_view text, const std::vector<const char*>& patterns) {
  const std::string terminated(text.substr(0, kOpeningBytes));
  return std::ranges::any_of(patterns, [&](const char* pattern) {
    return fnmatch(pattern, terminated.c_str(), FNM_EXTMATCH) == 0;
  });
}

bool looksLikeReport(std::string_view head, bool expectsFolded, ReportTypes types) {
  if (isPprofReport(head)) return true;
  if (head.find('\0') != std::string_view::npos) return false;
  if (isJsonReport(head, types) || isHeapSnapshotReport(head) || isHtmlReport(head)) return true;
  const std::string_view lines =
      head.size() < kBytesToRecognise ? head : head.substr(0, head.rfind('\n') + 1);
  return !lines.empty() &&
         (isTextReport(lines, types) || isListReport(lines, types) ||
          isInVerbsOwnFormat(lines, types) || (expectsFolded && isFoldedReport(lines)));
}

}  // namespace memwalk

#include "report/recognition.hpp"

#include <fnmatch.h>
#include <zlib.h>

#include <algorithm>
#include <initializer_list>
#include <string>

#include "base/text.hpp"

namespace memwalk {
namespace {

constexpr size_t kOpeningBytes = 8192;

// The patterns are fnmatch's, in which +(x) is one or more of x and @(x|y) is either.
bool matchesAny(std::string_view text, std::initializer_list<const char*> patterns) {
  const std::string terminated(text.substr(0, kOpeningBytes));
  return std::ranges::any_of(patterns, [&](const char* pattern) {
    return fnmatch(pattern, terminated.c_str(), FNM_EXTMATCH) == 0;
  });
}

template <class Test>
bool everyLineIs(std::string_view text, Test test) {
  while (!text.empty()) {
    if (!test(takeUntil(text, '\n'))) return false;
  }
  return true;
}

// A text report opens with a paragraph that names its subject, and then gives its conclusion.
bool isTextReport(std::string_view text) {
  std::string opening(text.substr(0, std::min(text.find("\n\n"), kOpeningBytes)));
  const size_t lines = std::ranges::count(opening, '\n');
  std::ranges::replace(opening, '\n', ' ');
  constexpr size_t kMostLines = 8;
  return lines <= kMostLines &&
         matchesAny(
             opening,
             {"* (?(as it exited, |snapshot of |recording of |core of )pid +([0-9])): *",
              "an unknown process (core): *",
              "*an unknown process: @(what is lost|the address space|the heap) *",
              "*: no runtime reported any code?( )",
              "*: [0-9]* method?(s), and [0-9]* of an address?( )",
              "*: [0-9]* method?(s), and [0-9]* with more than one name?( )",
              "0x+([0-9a-f])?( at +([0-9.])s): *",
              "*: [0-9]* perf map?(s), listed in index.json?( )", "*: +([0-9,]) jitdump?(s)?( )",
              "*: no samples?( )", "*: [0-9]* sample?(s), * of them in JIT code?( )"});
}

// What `jit resolve` and `jit report --samples` write, a line for each sample.
bool isSampleList(std::string_view text) {
  return matchesAny(takeUntil(text, '\n'), {"0x+([0-9a-f]) +([0-9]) ?*",
                                            "+([0-9]) +([0-9.s]) 0x+([0-9a-f]) "
                                            "@(jit|ambiguous|unlogged|native|kernel|unknown) *"});
}

bool isJsonReport(std::string_view text) {
  std::string compact(text.substr(0, kOpeningBytes));
  std::erase_if(compact, [](char letter) { return letter == ' ' || letter == '\n'; });
  return matchesAny(compact,
                    {"{\"schema\":+([0-9]),\"command\":\"@(overview|map|heap|leaks|who|why|"
                     "diff|watch|snapshot|jit+([a-z]))\",*"});
}

// V8's own snapshots have more members after "edge_types".
bool isHeapSnapshotReport(std::string_view text) {
  return text.starts_with(R"({"snapshot":{"meta":)") &&
         matchesAny(text, {R"(*"string_or_number","node"]},"node_count":*)"});
}

bool isMarkupReport(std::string_view text) {
  return matchesAny(text, {"<!doctype html>\n*\n<title>memwalk</title>\n<style>*",
                           "<?xml *\n<valgrindoutput>\n*<preamble>\n<line>memwalk leaks</line>*"});
}

// By the first columns of each list that can be a report's main one.
bool isCsvReport(std::string_view text) {
  return matchesAny(
      takeUntil(text, '\n'),
      {"address,bytes,state,zone,list", "address,permissions,name,owner,*",
       "address,time,name?(,candidates)", "call,errno,bytes,cause,*", "key,blocks,bytes,guessed*",
       "?(program,pid,)kind,blocks,bytes,block_bytes,*", "limit,max,used,unit*",
       "name,aliases,pid,address,*", "name,guessed,count,address,*", "name,kind,module,self,total*",
       "owner,kind,reserved,*", "pid,address,time,earlier,*", "pid,time,address,name,kind*"});
}

bool isFoldedReport(std::string_view text) {
  return everyLineIs(text, [](std::string_view line) {
    const size_t space = line.rfind(' ');
    return space != std::string_view::npos && parseNumber(line.substr(space + 1));
  });
}

// Each rule follows the comment that --gen-suppressions gives it. A file to which someone has added
// rules or comments is their work, and no longer a report.
bool isGeneratedSuppressions(std::string_view text) {
  while (!text.empty()) {
    if (!matchesAny(takeUntil(text, '\n'), {"# +([a-z]): [0-9]* in +([0-9,]) block?(s)"}))
      return false;
    std::string_view line = takeUntil(text, '\n');
    if (line == "{") {
      while (!text.empty() && line != "}") line = takeUntil(text, '\n');
    } else if (!line.starts_with("type:") && !line.starts_with("size:")) {
      return false;
    }
  }
  return true;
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

bool looksLikeReport(std::string_view head, bool expectsFolded) {
  if (isPprofReport(head)) return true;
  if (head.find('\0') != std::string_view::npos) return false;
  if (isJsonReport(head) || isHeapSnapshotReport(head) || isMarkupReport(head)) return true;
  const std::string_view lines =
      head.size() < kBytesToRecognise ? head : head.substr(0, head.rfind('\n') + 1);
  return !lines.empty() &&
         (isTextReport(lines) || isSampleList(lines) || isCsvReport(lines) ||
          isGeneratedSuppressions(lines) || (expectsFolded && isFoldedReport(lines)));
}

}  // namespace memwalk

#include <algorithm>
#include <cerrno>
#include <map>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/lines.hpp"
#include "base/units.hpp"
#include "questions/leaks/suppressions.hpp"

namespace memwalk {
namespace {

// LeakSanitizer's patterns match anywhere in a name, unless they are anchored.
std::string wholeNamePattern(std::string_view text) {
  std::string pattern =
      text.starts_with('^') ? std::string(text.substr(1)) : "*" + std::string(text);
  return pattern.ends_with('$') ? pattern.substr(0, pattern.size() - 1) : pattern + "*";
}

bool isOfAnotherSanitizer(std::string_view key) {
  constexpr std::array<std::string_view, 13> kKeys = {"called_from_lib",
                                                      "deadlock",
                                                      "interceptor_name",
                                                      "interceptor_via_fun",
                                                      "interceptor_via_lib",
                                                      "mutex",
                                                      "odr_violation",
                                                      "race",
                                                      "race_top",
                                                      "signal",
                                                      "thread",
                                                      "vptr_check",
                                                      "alloc_dealloc_mismatch"};
  return std::ranges::count(kKeys, key) != 0;
}

// `tools` is Valgrind's, as in Memcheck,Helgrind:Leak.
bool namesMemcheck(std::string_view tools) {
  while (!tools.empty()) {
    if (takeUntil(tools, ',') == "Memcheck") return true;
  }
  return false;
}

class SuppressionParser {
 public:
  explicit SuppressionParser(const std::string& path) : path_(path) {}

  std::vector<Suppression> parse(std::string_view text) {
    forEachLine(text, [&](uint64_t number, std::string_view line) {
      number_ = number;
      read(line);
    });
    if (expected_ != Expected::Rule) {
      number_ = rule_.line;
      refuse("this entry has no end. Close it with }");
    }
    return std::move(rules_);
  }

 private:
  enum class Expected { Rule, Name, Tool, Frame, EndOfOthers };
  using Part = Suppression::FramePattern::Part;
  using Test = Suppression::Test;

  [[noreturn]] void refuse(std::string_view problem) const {
    throw Error("{}, line {}: {}.", path_, number_, problem);
  }

  void read(std::string_view line) {
    if (expected_ != Expected::Rule && line == "{")
      refuse("an entry begins inside another. Close the one before with }");
    switch (expected_) {
      case Expected::Rule: return readRule(line);
      case Expected::Name:
        if (line == "}") refuse("the entry is empty. Remove it");
        rule_.name = line;
        expected_ = Expected::Tool;
        return;
      case Expected::Tool: return readTool(line);
      case Expected::Frame: return line == "}" ? endEntry() : readFrame(line);
      case Expected::EndOfOthers:
        if (line == "}") expected_ = Expected::Rule;
    }
  }

  void readRule(std::string_view line) {
    rule_ = {.name = std::string(line), .file = path_, .line = number_};
    if (line == "{") {
      expected_ = Expected::Name;
      return;
    }
    const std::string_view key = trimmed(takeUntil(line, ':'));
    if (isOfAnotherSanitizer(key)) return;
    static const std::map<std::string_view, Test> kTests = {{"type", Test::Type},
                                                            {"size", Test::Size},
                                                            {"module", Test::Module},
                                                            {"leak", Test::AnyFrame}};
    const std::string_view value = trimmed(line);
    if (!kTests.contains(key) || value.empty())
      refuse("expected type:NAME, size:BYTES, module:FILE, leak:PATTERN, or { to begin an entry");
    rule_.test = kTests.at(key);
    rule_.pattern = rule_.test == Test::AnyFrame ? wholeNamePattern(value) : std::string(value);
    // A report marks a guessed type so, and people copy from reports.
    if (rule_.test == Test::Type && value.ends_with('?')) rule_.pattern.pop_back();
    if (rule_.test == Test::Size) readSizes(value);
    rules_.push_back(std::move(rule_));
  }

  void readSizes(std::string_view text) {
    const bool isRange = text.find('-') != std::string_view::npos;
    const std::optional<uint64_t> least = parseSize(trimmed(takeUntil(text, '-')));
    const std::optional<uint64_t> most = isRange ? parseSize(trimmed(text)) : least;
    if (!least || !most || *most < *least) refuse("expected a size such as size:72 or size:1K-4K");
    rule_.leastBytes = *least;
    rule_.mostBytes = *most;
  }

  void readTool(std::string_view line) {
    const std::string_view tools = takeUntil(line, ':');
    if (line.empty() || tools == "fun" || tools == "obj" || tools == "src")
      refuse("expected Memcheck:Leak, or another tool and kind, after the entry's name");
    expected_ = namesMemcheck(tools) && line == "Leak" ? Expected::Frame : Expected::EndOfOthers;
  }

  void readFrame(std::string_view line) {
    const std::string_view key = takeUntil(line, ':');
    if (key == "match-leak-kinds") return readKinds(trimmed(line));
    if (key == "...") return rule_.frames.push_back({Part::AnyFrames});
    if (line.empty() || (key != "fun" && key != "obj" && key != "src"))
      refuse("expected fun:NAME, obj:PATH, src:FILE, ... or }");
    if (key == "obj") return rule_.frames.push_back({Part::Object, std::string(line)});
    // Our names have no version, as in realpath@@GLIBC_2.3.
    if (key == "fun")
      return rule_.frames.push_back({Part::Function, std::string(takeUntil(line, '@'))});
    const std::string_view file = takeUntil(line, ':');
    if (!line.empty() && !parseNumber(line)) refuse("expected src:FILE or src:FILE:LINE");
    rule_.frames.push_back({Part::Source, std::string(file), parseNumber(line)});
  }

  void readKinds(std::string_view list) {
    static const std::map<std::string_view, LeakKind> kKinds = {{"definite", LeakKind::Definite},
                                                                {"indirect", LeakKind::Indirect},
                                                                {"possible", LeakKind::Possible},
                                                                {"reachable", LeakKind::Reachable}};
    if (list == "all") return;
    std::vector<LeakKind>& kinds = rule_.kinds.emplace();
    if (list == "none") return;
    do {
      const auto kind = kKinds.find(trimmed(takeUntil(list, ',')));
      if (kind == kKinds.end())
        refuse("expected all, none, or a list of definite, indirect, possible and reachable");
      kinds.push_back(kind->second);
    } while (!list.empty());
  }

  void endEntry() {
    if (std::ranges::all_of(rule_.frames,
                            [](const auto& each) { return each.part == Part::AnyFrames; }))
      refuse("the entry names no frame. Add a fun:, obj: or src: line");
    rules_.push_back(std::move(rule_));
    expected_ = Expected::Rule;
  }

  const std::string& path_;
  uint64_t number_ = 0;
  Expected expected_ = Expected::Rule;
  Suppression rule_;
  std::vector<Suppression> rules_;
};

}  // namespace

std::vector<Suppression> parseSuppressions(std::string_view text, const std::string& path) {
  return SuppressionParser(path).parse(text);
}

std::vector<Suppression> readSuppressions(const std::string& path) {
  constexpr uint64_t kLargestFile = 64 * kMiB;
  if (File::open(path).size() > kLargestFile)
    throw Error("{} is larger than {}, and no suppression file.", path, formatBytes(kLargestFile));
  const std::optional<std::string> text = readFile(path);
  if (!text) throw Error("cannot read {}: {}.", path, errnoText(errno));
  return parseSuppressions(*text, path);
}

}  // namespace memwalk

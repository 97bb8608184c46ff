#include "questions/leaks/valgrind_frames.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/text.hpp"
#include "questions/leaks/libc_frames.hpp"

namespace memwalk {
namespace {

using EntryLine = Suppression::FramePattern;
using LinePart = EntryLine::Part;

constexpr size_t kValgrindsDepth = 12;  // the frames that it keeps, unless it is told otherwise
constexpr std::string_view kBelowMain = "(below main)";

const std::string& resolvedPath(const std::string& path) {
  thread_local std::map<std::string, std::string> known;
  const auto [entry, isNew] = known.try_emplace(path, path);
  if (isNew) {
    std::error_code error;
    const std::filesystem::path resolved = std::filesystem::canonical(path, error);
    if (!error) entry->second = resolved;
  }
  return entry->second;
}

bool isBelowMain(std::string_view symbol) {
  return symbol == kBelowMain || symbol == "_start" || symbol.starts_with("__libc_start_") ||
         symbol.starts_with("generic_start_main");
}

bool isAligningCall(std::string_view call) {
  return call == "aligned_alloc" || call == "posix_memalign" || call == "valloc";
}

// The function of Valgrind's own in which such a call may end.
std::string innerNameOf(const std::string& call) {
  if (call == "realloc") return "malloc";  // if it is given null
  if (isAligningCall(call)) return "memalign";
  // libstdc++'s new[] jumps to its new, and so is in no stack.
  return call.starts_with("_Znw") ? "_Zna" + call.substr(4) : call;
}

bool fitsFunction(std::string_view pattern, const Frame& frame) {
  const std::string symbol = frame.symbol.value_or("???");
  if (fitsGlob(pattern, symbol)) return true;
  if (pattern == kBelowMain) return isBelowMain(symbol);
  if (pattern == "UnknownInlinedFun") return frame.inlined.has_value();
  return frame.symbol && isOfLibcOrLoader(frame) && libcStem(pattern) == libcStem(symbol);
}

bool fitsLine(const EntryLine& line, const Frame& frame) {
  switch (line.part) {
    case LinePart::Function: return fitsFunction(line.pattern, frame);
    case LinePart::Object:
      return fitsGlob(line.pattern, frame.modulePath.value_or("???")) ||
             (frame.modulePath && fitsGlob(line.pattern, resolvedPath(*frame.modulePath)));
    default:
      return fitsGlob(line.pattern, baseName(frame.file.value_or("???"))) &&
             (!line.line || line.line == frame.line);
  }
}

// Searches the ways to pair the lines of an entry with the frames of a stack.
class EntryMatcher {
 public:
  EntryMatcher(std::span<const EntryLine> lines, std::span<const Frame> stack)
      : lines_(lines), stack_(stack), seen_((lines.size() + 1) * (stack.size() + 1)) {}

  bool run() {
    reach(0, 0);
    while (!pending_.empty()) {
      const auto [line, frame, assumed] = pending_.back();
      pending_.pop_back();
      if (line == lines_.size()) {
        if (assumed == Assumed::Nothing || frame + 1 >= kValgrindsDepth) return true;
      } else if (lines_[line].part == LinePart::AnyFrames) {
        if (assumed != Assumed::Nothing) continue;
        reach(line + 1, frame);
        if (frame < stack_.size()) reach(line, frame + 1);
      } else if (frame == stack_.size()) {
        if (isPastOurStacks(lines_[line])) reach(line + 1, frame, assumed);
      } else if (frame == 0) {
        stepInAllocator(line);
      } else {
        stepInCaller(line, frame, assumed);
      }
    }
    return false;
  }

 private:
  // A line may name a function inside the C library, which we do not see if it is inlined or
  // static. That holds only if a later line matches, or if Valgrind cut the entry short.
  enum class Assumed : uint8_t {
    Nothing,
    ReservedName,  // it begins with an underscore, so any frame may confirm it
    AnyName,       // only a frame of the C library does
  };
  using State = std::tuple<size_t, size_t, Assumed>;

  void reach(size_t line, size_t frame, Assumed assumed = Assumed::Nothing) {
    uint8_t& seen = seen_[line * (stack_.size() + 1) + frame];
    const auto bit = static_cast<uint8_t>(1U << static_cast<unsigned>(assumed));
    if ((seen & bit) != 0) return;
    seen |= bit;
    pending_.emplace_back(line, frame, assumed);
  }

  // Ours end at main, and Valgrind's may run on past the outermost frame.
  bool isPastOurStacks(const EntryLine& line) const {
    if (line.part == LinePart::Object) return line.pattern == "*" && !stack_.back().cut;
    return stack_.back().symbol == "main" && isBelowMain(line.pattern);
  }

  void stepInAllocator(size_t position) {
    const EntryLine& line = lines_[position];
    const std::optional<std::string>& call = stack_.front().symbol;
    if (!call) {
      // Valgrind sees the frames of libmemwalk-annotate, and no allocator.
      if (line.pattern.starts_with("memwalk") || line.pattern == "allocAndLeave")
        reach(position + 1, 0);
      return reach(position, 1);
    }
    const bool isReplacement =
        line.part == LinePart::Object
            ? line.pattern.find("vgpreload") != std::string::npos
            : line.part == LinePart::Function && fitsGlob(line.pattern, innerNameOf(*call));
    if (isReplacement || fitsLine(line, stack_.front())) reach(position + 1, 1);
    // The function that the program called may come next.
    if (isReplacement && position == 0 && innerNameOf(*call) != *call && lines_.size() > 1 &&
        lines_[1].pattern == *call)
      reach(2, 1);
  }

  void stepInCaller(size_t position, size_t depth, Assumed assumed) {
    const EntryLine& line = lines_[position];
    const Frame& frame = stack_[depth];
    const bool isOfLibc = isOfLibcOrLoader(frame);
    if (fitsLine(line, frame) && (isOfLibc || assumed != Assumed::AnyName))
      reach(position + 1, depth + 1);
    // Valgrind cannot read every compiler's records of inlined calls.
    if (frame.inlined) reach(position, depth + 1, assumed);
    // After a wildcard, any stack with a frame of the C library would match.
    const bool followsWildcard = position != 0 && lines_[position - 1].part == LinePart::AnyFrames;
    if (!isOfLibc || followsWildcard || line.part != LinePart::Function ||
        line.pattern.starts_with("_Z") || line.pattern == "main")
      return;
    const Assumed now =
        std::max(assumed, line.pattern.starts_with('_') ? Assumed::ReservedName : Assumed::AnyName);
    reach(position + 1, depth, now);
    if (!frame.symbol) reach(position + 1, depth + 1, now);
  }

  std::span<const EntryLine> lines_;
  std::span<const Frame> stack_;
  std::vector<uint8_t> seen_;  // by line and frame: a bit for each Assumed
  std::vector<State> pending_;
};

// It leaves out the folder and the version, which differ between machines.
std::string objectLineFor(const Frame& frame) {
  if (!canNameRule(frame.modulePath)) return "obj:*";
  const std::string_view file = baseName(resolvedPath(*frame.modulePath));
  const size_t version = file.find(".so.");
  return "obj:*/" + (version == std::string::npos ? printable(file)
                                                  : printable(file.substr(0, version)) + ".so*");
}

std::vector<std::string> allocatorLinesFor(const Frame& entryPoint) {
  if (!canNameRule(entryPoint.symbol)) return {"..."};
  const std::string call = printable(*entryPoint.symbol);
  if (call == "realloc") return {"fun:*alloc"};
  if (call == "aligned_alloc") return {"fun:*align*"};
  if (isAligningCall(call)) return {"fun:*al*", "..."};
  return {"fun:" + (call.starts_with("_Znw") ? "_Zn?" + call.substr(4) : call)};
}

// Valgrind may not see what is inlined in a lambda, or in a member of a local class.
bool isInlinedInLocalFunction(std::span<const Frame> frames) {
  const auto outer =
      std::ranges::find_if(frames, [](const Frame& frame) { return !frame.inlined; });
  return outer != frames.begin() && outer != frames.end() &&
         outer->symbol.value_or("").starts_with("_ZZ");
}

// Those that Valgrind keeps, less the ones that start a program or a thread.
std::span<const Frame> callersForEntry(std::span<const Frame> callers) {
  size_t count = 0;
  // Its allocator may take two frames.
  for (size_t depth = 2; count < callers.size() && depth < kValgrindsDepth; ++count) {
    if (!callers[count].inlined) ++depth;
  }
  const bool isWhole = count == callers.size();
  size_t own = count;
  while (isWhole && own != 0 &&
         (isOfLibcOrLoader(callers[own - 1]) || callers[own - 1].symbol == "_start"))
    --own;
  return callers.first(own != 0 ? own : std::min<size_t>(count, 1));
}

}  // namespace

bool fitsValgrindEntry(std::span<const EntryLine> lines, std::span<const Frame> stack) {
  return !stack.empty() && EntryMatcher(lines, stack).run();
}

std::vector<std::string> valgrindLinesFor(std::span<const Frame> stack) {
  constexpr size_t kMostLines = 24;  // that Valgrind reads
  std::vector<std::string> lines = allocatorLinesFor(stack.front());
  const std::span<const Frame> callers = callersForEntry(stack.subspan(1));
  for (size_t i = 0; i < callers.size(); ++i) {
    const Frame& frame = callers[i];
    if (isInlinedInLocalFunction(callers.subspan(i))) {
      if (lines.back() != "...") lines.emplace_back("...");
    } else if (!isOfLibcOrLoader(frame)) {
      lines.push_back(canNameRule(frame.symbol) ? "fun:" + printable(*frame.symbol)
                                                : objectLineFor(frame));
    } else if (i + 1 == callers.size() || !isOfLibcOrLoader(callers[i + 1])) {
      // Of the frames in the C library, only the one that the program called is alike everywhere.
      if (lines.back() != "...") lines.emplace_back("...");
      lines.push_back(canNameRule(frame.symbol) ? "fun:*" + printable(libcStem(*frame.symbol)) + "*"
                                                : objectLineFor(frame));
    }
  }
  lines.resize(std::min(lines.size(), kMostLines));
  if (lines == std::vector<std::string>{"..."}) return {"obj:*"};
  return lines;
}

}  // namespace memwalk

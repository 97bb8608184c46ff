#include "graph/suppressions.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace memwalk {
namespace {

using FramePattern = Suppression::FramePattern;

// Whether `pattern` covers all of `items`. Only the latest wildcard need ever be tried again.
bool coversAll(const auto& pattern, const auto& items, auto isWildcard, auto fits) {
  size_t next = 0;
  std::optional<std::pair<size_t, size_t>> retry;
  for (size_t item = 0; item < items.size();) {
    if (next < pattern.size() && isWildcard(pattern[next])) {
      retry = {++next, item};
    } else if (next < pattern.size() && fits(pattern[next], items[item])) {
      ++next;
      ++item;
    } else if (retry) {
      next = retry->first;
      item = ++retry->second;
    } else {
      return false;
    }
  }
  return std::all_of(pattern.begin() + static_cast<ptrdiff_t>(next), pattern.end(), isWildcard);
}

bool isStar(char character) { return character == '*'; }

bool fitsGlob(std::string_view pattern, std::string_view name) {
  return coversAll(pattern, name, isStar,
                   [](char wanted, char found) { return wanted == '?' || wanted == found; });
}

// LeakSanitizer has no ? wildcard.
bool mentions(const Frame& frame, std::string_view pattern) {
  return std::ranges::any_of(std::array{&frame.function, &frame.file, &frame.modulePath},
                             [&](const std::optional<std::string>* name) {
                               return *name && coversAll(pattern, **name, isStar, std::equal_to());
                             });
}

bool isOfLibraryNew(const Frame& frame) {
  const std::string path = frame.modulePath.value_or("");
  return frame.function.value_or("").starts_with("operator new") &&
         (baseName(path).starts_with("libstdc++.") || baseName(path).starts_with("libc++"));
}

// LeakSanitizer replaces malloc and operator new with its own. Its stacks have their names, but not
// the files and libraries of the usual ones.
bool mentionsInStack(std::span<const Frame> stack, std::string_view pattern) {
  return std::ranges::any_of(stack, [&](const Frame& frame) {
    const bool isReplaced = &frame == stack.data() || isOfLibraryNew(frame);
    return isReplaced ? mentions({.function = frame.function}, pattern) : mentions(frame, pattern);
  });
}

// libstdc++'s new[] jumps to its new, and so is in no stack.
bool fitsArrayNew(std::string_view pattern, std::string symbol) {
  constexpr std::string_view kNew = "_Znw";
  return symbol.starts_with(kNew) && fitsGlob(pattern, symbol.replace(0, kNew.size(), "_Zna"));
}

bool fitsFrame(const FramePattern& wanted, const Frame& frame, bool isAllocator) {
  const std::string unknown = "???";
  switch (wanted.part) {
    case FramePattern::Part::Function:
      return fitsGlob(wanted.pattern, frame.symbol.value_or(unknown)) ||
             (isAllocator && fitsArrayNew(wanted.pattern, frame.symbol.value_or(unknown)));
    case FramePattern::Part::Object:
      // Under Valgrind, the allocator is in a library of its own.
      return (isAllocator && wanted.pattern.find("vgpreload") != std::string::npos) ||
             fitsGlob(wanted.pattern, frame.modulePath.value_or(unknown));
    default:
      return fitsGlob(wanted.pattern, baseName(frame.file.value_or(unknown))) &&
             (!wanted.line || wanted.line == frame.line);
  }
}

bool fitsStack(std::span<const FramePattern> pattern, std::span<const Frame> stack) {
  return !stack.empty() &&
         coversAll(
             pattern, stack,
             [](const FramePattern& each) { return each.part == FramePattern::Part::AnyFrames; },
             [&](const FramePattern& wanted, const Frame& frame) {
               return fitsFrame(wanted, frame, &frame == stack.data());
             });
}

bool fitsModule(std::string_view pattern, const Suspect& suspect) {
  const auto fits = [&](std::string_view path) {
    return !path.empty() && (fitsGlob(pattern, path) || fitsGlob(pattern, baseName(path)));
  };
  if (suspect.stack.empty()) return fits(suspect.classModule);
  return std::ranges::any_of(suspect.stack.subspan(1), [&](const Frame& frame) {
    return fits(frame.modulePath.value_or(""));
  });
}

bool fitsType(std::string_view pattern, std::string_view type) {
  return fitsGlob(pattern, type) || fitsGlob(pattern, type.substr(0, type.find(", held by ")));
}

}  // namespace

bool Suppression::matches(const Suspect& suspect) const {
  if (kinds && std::ranges::count(*kinds, suspect.kind) == 0) return false;
  const auto fitsSize = [&](uint64_t bytes) { return leastBytes <= bytes && bytes <= mostBytes; };
  switch (test) {
    case Test::Type: return fitsType(pattern, suspect.type);
    case Test::Size:
      return fitsSize(suspect.bytes) || fitsSize(suspect.requested.value_or(suspect.bytes));
    case Test::Module: return fitsModule(pattern, suspect);
    case Test::AnyFrame: return mentionsInStack(suspect.stack, pattern);
    case Test::Stack: return fitsStack(frames, suspect.stack);
  }
  return false;
}

}  // namespace memwalk

#include "questions/leaks/suppressions.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "questions/leaks/valgrind_frames.hpp"

namespace memwalk {
namespace {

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

bool fitsModule(std::string_view pattern, const Suspect& suspect) {
  const auto fits = [&](std::string_view path) {
    return !path.empty() && (fitsGlob(pattern, path) || fitsGlob(pattern, baseName(path)));
  };
  if (suspect.stack.empty()) return fits(suspect.classModule);
  return std::ranges::any_of(suspect.stack.subspan(1), [&](const Frame& frame) {
    return fits(frame.modulePath.value_or(""));
  });
}

bool fitsType(std::string_view pattern, const Type* type) {
  return type != nullptr &&
         (fitsGlob(pattern, type->ownName()) || fitsGlob(pattern, type->fullName()));
}

}  // namespace

bool canNameRule(const std::optional<std::string>& text) { return text && !trimmed(*text).empty(); }

bool fitsGlob(std::string_view pattern, std::string_view name) {
  return coversAll(pattern, name, isStar,
                   [](char wanted, char found) { return wanted == '?' || wanted == found; });
}

bool Suppression::matches(const Suspect& suspect) const {
  if (kinds && std::ranges::count(*kinds, suspect.kind) == 0) return false;
  const auto fitsSize = [&](uint64_t bytes) { return leastBytes <= bytes && bytes <= mostBytes; };
  switch (test) {
    case Test::Type: return fitsType(pattern, suspect.type) || fitsType(pattern, suspect.shape);
    case Test::Size:
      return fitsSize(suspect.bytes) || fitsSize(suspect.requested.value_or(suspect.bytes));
    case Test::Module: return fitsModule(pattern, suspect);
    case Test::AnyFrame: return mentionsInStack(suspect.stack, pattern);
    case Test::Stack: return fitsValgrindEntry(frames, suspect.stack);
  }
  return false;
}

}  // namespace memwalk

#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace memwalk {

// Something that the reader of an answer should know. Code goes by `kind`, and never by `text`.
struct Warning {
  enum class Kind : uint8_t {
    Other,
    MissingMemory,  // `detail` is the Gap::Reason
    HeapInUpdate,   // a thread was changing the heap
    NoStacks,       // the target was to record its allocation stacks, and they cannot be had
  };

  std::string text;
  Kind kind = Kind::Other;
  uint64_t detail = 0;

  bool operator==(const Warning&) const = default;

  // Two steps of an analysis may each warn of one thing, in their own words.
  bool isAboutSameAs(const Warning& other) const {
    return kind == Kind::Other ? *this == other : kind == other.kind && detail == other.detail;
  }
};

// The warnings that go with an answer, and whether it is complete.
struct Caveats {
  bool complete = true;
  std::vector<Warning> warnings;

  // Adds a warning that leaves the answer complete.
  void warn(std::string text, Warning::Kind kind = Warning::Kind::Other, uint64_t detail = 0) {
    warnings.push_back({std::move(text), kind, detail});
  }

  // Adds a warning that part of the answer is missing or may be wrong.
  void incomplete(std::string text, Warning::Kind kind = Warning::Kind::Other,
                  uint64_t detail = 0) {
    complete = false;
    warn(std::move(text), kind, detail);
  }

  // Adds the warnings of `other`. Where both warn of the same thing, the one from `other` is kept.
  void merge(const Caveats& other) {
    complete = complete && other.complete;
    std::erase_if(warnings, [&](const Warning& own) {
      return std::ranges::any_of(other.warnings,
                                 [&](const Warning& later) { return later.isAboutSameAs(own); });
    });
    warnings.insert(warnings.end(), other.warnings.begin(), other.warnings.end());
  }

  // Null if there is none.
  const Warning* find(Warning::Kind kind) const {
    const auto found = std::ranges::find(warnings, kind, &Warning::kind);
    return found == warnings.end() ? nullptr : &*found;
  }
};

}  // namespace memwalk

#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/frame.hpp"
#include "graph/reachability.hpp"
#include "heap/type.hpp"

namespace memwalk {

// What a rule can ask about a block.
struct Suspect {
  LeakKind kind;
  uint64_t bytes = 0;
  std::optional<uint64_t> requested;
  const Type* type = nullptr;
  const Type* shape = nullptr;   // its type with no debug information
  std::string_view classModule;  // the path of the file that its first word points into
  std::span<const Frame> stack;  // from the allocator's entry point outwards
};

struct Suppression {
  enum class Test { Type, Size, Module, AnyFrame, Stack };
  struct FramePattern {
    enum class Part { Function, Object, Source, AnyFrames };
    Part part;
    std::string pattern;
    std::optional<uint64_t> line;
  };

  std::string name;  // the rule's line, or the name of Valgrind's entry
  std::string file;
  uint64_t line = 0;

  Test test = Test::Stack;
  std::string pattern;
  uint64_t leastBytes = 0;
  uint64_t mostBytes = 0;
  std::optional<std::vector<LeakKind>> kinds;
  std::vector<FramePattern> frames;

  bool needsStack() const { return test == Test::AnyFrame || test == Test::Stack; }
  bool matches(const Suspect& suspect) const;
};

// Reads our rules, LeakSanitizer's and Valgrind's, in any mix. Throws Error, naming `path` and the
// line.
std::vector<Suppression> parseSuppressions(std::string_view text, const std::string& path);
// The same of a file.
std::vector<Suppression> readSuppressions(const std::string& path);

// A rule with a blank name would be refused, and the whole file with it.
bool canNameRule(const std::optional<std::string>& text);

// Whether `pattern`, with its * and ?, covers all of `name`.
bool fitsGlob(std::string_view pattern, std::string_view name);

}  // namespace memwalk

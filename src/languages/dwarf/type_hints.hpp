#pragma once

#include <optional>
#include <string>
#include <vector>

namespace memwalk {

// What a user knows of a program's pointers, and its declarations do not say.
struct TypeHints {
  // `quicklist if encoding == 9`
  struct Choice {
    std::string type;
    bool isArray = false;
    std::string tag;  // the member that must have `value`; empty if there is no condition
    uint64_t value = 0;
  };

  // `redisObject.ptr = dict | sds`, or `dictEntry * = redisObject` for every pointer to a type
  struct Hint {
    uint64_t line;
    std::string type;
    std::vector<std::string> members;  // the way to the pointer; empty for the second form
    std::vector<Choice> choices;
  };

  std::string path;
  std::vector<Hint> hints;
};

// Throws UsageError if the file cannot be read, or has a line that is no hint.
TypeHints readTypeHints(const std::string& path);
TypeHints parseTypeHints(std::string_view text, const std::string& path);

}  // namespace memwalk

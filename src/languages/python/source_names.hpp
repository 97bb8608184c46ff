#pragma once

#include <unordered_set>

#include "languages/python/builtins.hpp"

namespace memwalk::python {

// The strings that the program's code mentions. An instance's attribute can be named by data, with
// setattr or by unpickling, so its name is printed only if it is one of these.
class SourceNames {
 public:
  SourceNames(const Image& image, const BlockIndex& index, const std::optional<Layout>& layout);

  // The strings of the interpreter's frozen modules are in no block.
  bool contains(Address string) const {
    return strings_.contains(string.value) || !index_.find(string);
  }

 private:
  const BlockIndex& index_;
  std::unordered_set<uint64_t> strings_;
};

}  // namespace memwalk::python

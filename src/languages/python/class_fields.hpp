#pragma once

#include <vector>

#include "heap/path.hpp"
#include "languages/python/builtins.hpp"
#include "languages/python/source_names.hpp"

namespace memwalk::python {

// Where the objects of one class keep their references, apart from a container's items.
struct ClassFields {
  struct Field {
    uint64_t offset;  // from the object, with the layout's shift
    Label label;
  };
  std::vector<Field> fields;
  int64_t dictOffset = 0;  // as the class has it, unless the dict is in the object's pre-header
  std::vector<Label> attributes;  // of the values that its objects keep without a dict, in order
  // Every word of its objects is known. Otherwise the rest have to be scanned.
  bool isComplete = false;
  uint16_t structBytes = 0;  // as Objects::Object has the bytes to scan
};

// Most come from the class's own table of members, which has __slots__ and most fields of C types.
ClassFields findFields(const Class& ofClass, Builtins& builtins, const SourceNames& names,
                       LabelTable& labels);

// For the attribute with this key. One whose key may be data is just an element.
Label labelOfAttribute(Address key, Builtins& builtins, LabelTable& labels);

}  // namespace memwalk::python

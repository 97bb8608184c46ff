#pragma once

#include "heap/object_model.hpp"
#include "languages/python/builtins.hpp"

namespace memwalk::python {

// Collects the references of one object after another. Null targets are left out.
class ReferenceList {
 public:
  void begin(BlockNumber source, Objects& found) {
    source_ = source;
    found_ = &found;
  }

  void addCounted(Address target, Label label) {
    add(target, label, Objects::Reference::Kind::Counted);
  }
  void addAlias(Address target, Label label) {
    add(target, label, Objects::Reference::Kind::Alias);
  }
  void addStorage(Address target) { add(target, Label::part(), Objects::Reference::Kind::Storage); }

 private:
  void add(Address target, Label label, Objects::Reference::Kind kind) {
    if (target) found_->references.push_back({source_, target, label, kind});
  }

  BlockNumber source_ = 0;
  Objects* found_ = nullptr;
};

}  // namespace memwalk::python

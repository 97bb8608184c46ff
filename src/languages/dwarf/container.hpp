#pragma once

#include "heap/object_model.hpp"
#include "languages/dwarf/layout.hpp"

namespace memwalk::dwarf {

class Layouts;
class ShapeCheck;
class Walker;

// A type whose pointers mean something only together with its other members: a vector, a map, a
// smart pointer, an enum with data. One is made for each instance of a template.
class Container {
 public:
  // What a list of an object's fields shows of a container.
  struct Summary {
    std::optional<uint64_t> elements;
    std::optional<Range> text;
    std::optional<Address> target;
    const Layout* contents = nullptr;  // of the case that an enum is in
    std::string_view caseName;
  };

  virtual ~Container() = default;

  // Names the blocks that `object` owns, and has their contents visited.
  virtual void visit(const Object& object, Walker& walker) const = 0;
  // Tells `check` whether the pointers and sizes in `object` fit this type.
  virtual void check(const Object& object, ShapeCheck& check) const = 0;
  virtual Summary summarise(const Object& object) const = 0;
  // Whether it points to one object in another block, as shared_ptr does.
  virtual bool isPointer() const { return false; }

  TypeNumber type = 0;  // 0 if it is not worth naming in a path
};

// What a container keeps in the blocks that it owns.
class Elements {
 public:
  struct Parts {
    Type::Kind kind;
    std::string name;  // of a block
    const DataType* value;
    uint64_t valueOffset = 0;
    const DataType* key = nullptr;
    uint64_t keyOffset = 0;
    uint64_t bytes = 0;  // of one node or entry
  };

  Elements(Layouts& layouts, Parts parts) : layouts_(layouts), parts_(std::move(parts)) {}

  uint64_t bytes() const { return parts_.bytes; }
  // Characters or raw bytes, which are not counted as objects.
  bool areBytes() const { return parts_.key == nullptr && parts_.bytes == 1; }
  // A type may have a container of itself, so this is made only when it is first needed.
  const Layout& layout() const;
  // If the elements are pointers, the container's blocks add no step, and [*] is their target.
  bool arePointers() const;
  // The label of the edge from `object`, which is the container, to one of its blocks.
  Label labelFrom(const Object& object, Walker& walker) const;
  Site siteIn(const Object& object) const;

 private:
  Layouts& layouts_;
  Parts parts_;
  mutable const Layout* layout_ = nullptr;
  mutable bool arePointers_ = false;
};

// These give null unless `type` is one of that language's library.
std::unique_ptr<Container> makeCxxContainer(const DataType& type, Layouts& layouts);
std::unique_ptr<Container> makeRustContainer(const DataType& type, Layouts& layouts);

// "vector" of "std::vector<int>".
std::string_view templateNameOf(const DataType& type);

}  // namespace memwalk::dwarf

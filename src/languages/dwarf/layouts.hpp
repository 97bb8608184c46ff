#pragma once

#include <deque>
#include <map>

#include "languages/dwarf/container.hpp"
#include "languages/dwarf/debug_program.hpp"
#include "languages/dwarf/hint_table.hpp"

namespace memwalk::dwarf {

// Makes each layout when it is first needed, and keeps it.
class Layouts {
 public:
  // All three must outlive it.
  Layouts(DebugProgram& program, HeapNames& names, const HintTable& hints);

  DebugProgram& program() const { return program_; }
  const HintTable& hints() const { return hints_; }
  LabelTable& labels() const { return names_.labels; }
  const TypeTable& types() const { return names_.types; }
  Routes& routes() { return routes_; }
  unsigned wordBytes() const { return program_.program().memory.wordBytes(); }

  // They are numbered from 1.
  const Layout& operator[](uint32_t number) const { return layouts_[number - 1]; }
  size_t size() const { return layouts_.size(); }

  // Of a block that is one object.
  const Layout& of(const DataType& type);
  // The same for the object at an address, which has a vtable.
  const Layout& ofObjectAt(const DataType& type, Address object);
  // "T[]".
  const Layout& arrayOf(const DataType& element);
  // Of a block that is larger than `layout`, and begins with it.
  const Layout& beginningWith(const Layout& layout);
  // Of a block with a library's header, such as reference counts, and then `value`: "Arc<T>".
  const Layout& counted(std::string_view name, const DataType& value, uint64_t headerBytes);
  // The same as `layout`, with a name that says which field points at it.
  const Layout& heldBy(const Layout& layout, Site site);
  Layout& compose(Type name, std::vector<Layout::Part> parts, uint64_t bytes);

  TypeNumber nameOf(const DataType& type);
  // Null if it is none.
  const Container* containerOf(const DataType& type);
  // `type` is a pointer.
  const Pointer& pointerOf(const DataType& type);
  // For a value that may have been moved away, or never written. Null if it has no pointers.
  const Container* doubtfulOf(const DataType& type);
  // Whether `type` is a pointer to one object, or only wraps one, as unique_ptr does.
  bool isPointer(const DataType& type);
  const Pointer::Target& targetOf(const Pointer& pointer) {
    return pointer.target ? *pointer.target : pointer.target.emplace(findTarget(pointer));
  }

 private:
  Layout& add(Layout layout);
  Pointer::Target findTarget(const Pointer& pointer);
  const Layout* findCounted(const DataType& type);

  DebugProgram& program_;
  HeapNames& names_;
  const HintTable& hints_;
  Routes routes_;
  std::deque<Layout> layouts_;
  std::unordered_map<const DataType*, const Layout*> objects_;
  std::unordered_map<const DataType*, const Layout*> arrays_;
  std::unordered_map<std::string, const Layout*> strings_;  // by their pointers' typedef
  std::unordered_map<const Layout*, const Layout*> beginnings_;
  std::unordered_map<const Layout*, const Layout*> destroyed_;
  std::map<std::pair<const DataType*, std::string_view>, const Layout*> counted_;
  std::unordered_map<uint64_t, const Layout*> held_;  // by layout and site
  std::unordered_map<const DataType*, TypeNumber> typeNames_;
  std::unordered_map<const DataType*, std::unique_ptr<Container>> containers_;
  std::unordered_map<const DataType*, std::unique_ptr<Container>> doubtful_;
  std::vector<std::unique_ptr<Container>> virtualBases_;
};

// The link of an intrusive list: a struct with nothing but pointers to its like.
bool isLink(const DataType& type);
bool isPolymorphic(const DataType& type);

}  // namespace memwalk::dwarf

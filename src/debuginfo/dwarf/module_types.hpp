#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "debuginfo/dwarf/data_type.hpp"

namespace memwalk {

class ModuleTypes;

// What the types of all of a program's modules have in common.
struct TypeStore {
  unsigned wordBytes;
  std::vector<ModuleTypes*> modules;
  std::deque<DataType> types;
  // Each unit repeats the types that it uses. They are told apart by name, size and members.
  std::map<std::tuple<std::string, uint64_t, uint64_t>, const DataType*> named;
};

// Reads one module's types from its DWARF.
class ModuleTypes {
 public:
  ModuleTypes(DwarfIndex index, TypeStore& store);
  ModuleTypes(const ModuleTypes&) = delete;
  ModuleTypes& operator=(const ModuleTypes&) = delete;

  const DwarfIndex& index() const { return index_; }

  // `entry` is of this module. The type is unknown if it is null or damaged.
  const DataType& typeOf(const Entry& entry) { return read(entry, 0); }
  // The structs and unions with this qualified name, or with "::NAME" in any scope. A C program may
  // have several, as when it has a library built in. If some are from the same folder as `near`, it
  // gives only those. The one that the most units use is first.
  std::vector<const DataType*> findDefinitions(std::string_view name, const Entry& near = {},
                                               unsigned depth = 0);
  // Null unless that is just one.
  const DataType* findDefinition(std::string_view name, const Entry& near = {}, unsigned depth = 0);

 private:
  const DataType& read(const Entry& entry, unsigned depth);
  const DataType& readNew(const Entry& entry, unsigned depth);
  const DataType& readTypedef(const Entry& entry, unsigned depth);
  const DataType& readArray(const Entry& entry, unsigned depth);
  const DataType& readDeclaration(const Entry& entry, unsigned depth);
  const DataType& readAggregate(const Entry& entry, std::string name, unsigned depth);
  void readChild(const Entry& child, DataType& type, unsigned depth);
  void readVariants(const Entry& part, DataType& type, unsigned depth);
  std::optional<DataType::Member> readMember(const Entry& entry, const DataType& owner,
                                             unsigned depth);
  DataType begin(DataType::Kind kind, const Entry& entry, uint64_t bytes) const;
  const DataType& keep(DataType type) { return store_.types.emplace_back(std::move(type)); }

  DwarfIndex index_;
  TypeStore& store_;
  std::unordered_map<const std::byte*, const DataType*> byEntry_;  // null while it is being read
};

}  // namespace memwalk

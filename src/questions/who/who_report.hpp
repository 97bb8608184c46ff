#pragma once

#include "report/header.hpp"
#include "report/rows.hpp"

namespace memwalk {

// A member of the block's object.
struct WhoField {
  uint64_t offset = 0;
  std::string name;
  std::string type;
  std::optional<Address> target;
  std::optional<std::string> targetType;  // if that is a block
  std::optional<uint64_t> elements;       // of a container
  std::optional<std::string> value;       // if contents were asked for

  static void jsonFields(auto& self, auto& field) {
    field("offset", self.offset);
    field("name", self.name);
    field("type", self.type);
    field("target", self.target);
    field("target_type", self.targetType);
    field("elements", self.elements);
    field.ifSet("value", self.value);
  }
};

struct WhoBlock {
  Address address;
  uint64_t bytes = 0;
  std::string type;
  bool guessed = false;
  std::string zone;
  std::string holder;  // its path
  std::string state;   // reachable, possible, lost or garbage
  uint64_t retained = 0;
  uint64_t retainedBlocks = 0;
  std::optional<std::string> contents;
  std::optional<std::vector<WhoField>> fields;  // if debug information has its type
  std::optional<std::string> hexadecimal;       // its first bytes, if it has none
  std::optional<uint64_t> requested;            // these four from a recording
  std::optional<uint64_t> ageNanoseconds;
  std::optional<std::string> call;
  std::vector<Frame> stack;

  static void jsonFields(auto& self, auto& field) {
    field("address", self.address);
    field("bytes", self.bytes);
    field("type", self.type);
    field("guessed", self.guessed);
    field("zone", self.zone);
    field("holder", self.holder);
    field("state", self.state);
    field("retained", self.retained);
    field("retained_blocks", self.retainedBlocks);
    field("requested", self.requested);
    field("age_ns", self.ageNanoseconds);
    field.ifSet("call", self.call);
    field("stack", self.stack);
    field.ifSet("contents", self.contents);
    field.ifSet("fields", self.fields);
    field.ifSet("hex", self.hexadecimal);
  }
};

// A root, or a block, or several in a row of one type.
struct WhoStep {
  std::string name;
  bool guessed = false;
  uint64_t count = 1;
  std::optional<Address> address;        // of the first block
  std::optional<Address> pointer;        // where it keeps the pointer that leads on
  std::optional<std::string> fieldName;  // the name of that pointer, if it has one

  static void jsonFields(auto& self, auto& field) {
    field("name", self.name);
    field("guessed", self.guessed);
    field("count", self.count);
    field("address", self.address);
    field("pointer", self.pointer);
    field("field", self.fieldName);
  }
};

struct WhoReport : ReportHeader {
  static constexpr std::string_view kCommand = "who";
  static const ReportType& reportType();

  std::optional<Address> address;
  std::string kind;  // block, free, allocator, stack, data, code, jit, mapping or unmapped
  std::string what;
  std::optional<WhoBlock> block;
  std::vector<WhoStep> path;  // the root first
  uint64_t referrerCount = 0;
  std::vector<WhoStep> referrers;
  // If a type was asked for, `block` is one of the instances that their commonest root holds.
  std::optional<Tally> instances;
  std::vector<Group> roots;
  // Of those instances. If a path was asked for, `instances` is all that it holds, and these are
  // its parts.
  std::vector<Group> holders;

  static void jsonFields(auto& self, auto& field) {
    ReportHeader::jsonFields(self, field);
    field("address", self.address);
    field("kind", self.kind);
    field("what", self.what);
    field("block", self.block);
    field("path", self.path);
    field("referrer_count", self.referrerCount);
    field.rows("referrers", self.referrers);
    field("instances", self.instances);
    field.rows("roots", self.roots);
    field.rows("holders", self.holders);
  }
};

namespace text {
void write(const WhoReport& report, Page& page);
}  // namespace text

}  // namespace memwalk

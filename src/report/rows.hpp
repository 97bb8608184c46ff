#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/address.hpp"
#include "base/stack.hpp"
#include "base/tally.hpp"
#include "report/enum_names.hpp"

namespace memwalk {

// The parts that the reports of several verbs have.

struct Group : Tally {
  std::string key;
  bool guessed = false;             // the type is guessed from the blocks' shape
  std::optional<std::string> type;  // of a holder, whose key is its path
  std::optional<Address> example;
  std::optional<std::string> contents;  // of the example, if they were asked for

  // These are of a group by stack.
  std::optional<std::string> call;  // the entry point that `stack` called
  std::optional<Stack> stack;
  std::optional<uint64_t> requested;
  std::optional<Tally> allocated;  // ever, as requested
  std::optional<uint64_t> peak;    // the requested bytes that were live at the heap's peak
  std::optional<uint64_t> oldestNanoseconds;
  std::optional<uint64_t> youngestNanoseconds;
  std::optional<uint64_t> temporary;  // of the blocks that it allocated, those freed at once
  std::optional<uint64_t> error;      // of `bytes`, if that is estimated from a sample

  // A holder's path is no guess, whatever its type is.
  bool isKeyGuessed() const { return guessed && type.value_or(key) == key; }

  static void jsonFields(auto& self, auto& field) {
    field("key", self.key);
    Tally::jsonFields(self, field);
    field("guessed", self.guessed);
    field.ifSet("type", self.type);
    field.ifSet("example", self.example);
    field.ifSet("contents", self.contents);
    field.ifSet("requested", self.requested);
    field.ifSet("allocated", self.allocated);
    field.ifSet("peak", self.peak);
    field.ifSet("oldest_ns", self.oldestNanoseconds);
    field.ifSet("youngest_ns", self.youngestNanoseconds);
    field.ifSet("temporary", self.temporary);
    field.ifSet("error", self.error);
    field.ifSet("call", self.call);
    field.ifSet("stack", self.stack);
  }
};

// A row of the tree of holders. The tally is of its blocks and those of all the rows below it.
struct RetainerRow : Group {
  uint64_t depth = 0;
  Tally own;
  uint64_t objects = 0;  // of `own`, those that are not parts of others

  static void jsonFields(auto& self, auto& field) {
    Group::jsonFields(self, field);
    field("depth", self.depth);
    field("own", self.own);
    field("objects", self.objects);
  }
};

enum class LimitUnit { Byte, Task, Mapping };
constexpr auto namesOf(LimitUnit /*any*/) { return enumNames("bytes", "tasks", "mappings"); }

struct LimitReport {
  std::string limit;
  LimitUnit unit = LimitUnit::Byte;
  std::optional<uint64_t> max;  // unset if there is no limit
  uint64_t used = 0;

  // Negative if there is no limit.
  double share() const {
    return max ? static_cast<double>(used) / static_cast<double>(std::max<uint64_t>(*max, 1)) : -1;
  }

  static void jsonFields(auto& self, auto& field) {
    field("limit", self.limit);
    field("max", self.max);
    field("used", self.used);
    field("unit", self.unit);
  }
};

}  // namespace memwalk

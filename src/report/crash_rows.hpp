#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/address.hpp"
#include "base/frame.hpp"
#include "report/enum_names.hpp"

namespace memwalk {

// How a process died, and the damage in its heap, as the reports of several verbs have them.

// A word that still points at a freed block.
struct DanglingPointer {
  Address address;
  std::string name;                   // a global's, or a field's after its type
  std::optional<std::string> holder;  // of the block that it is in; unset for a global
  bool declared = false;              // debug information says that it is a pointer

  static void jsonFields(auto& self, auto& field) {
    field("address", self.address);
    field("name", self.name);
    field("holder", self.holder);
    field("declared", self.declared);
  }
};

// A block that has a part in a crash or in damage.
struct SuspectReport {
  Address address;
  std::optional<uint64_t> bytes;
  std::optional<std::string> type;  // of a freed block: what the dangling pointers are declared as
  bool guessed = false;
  bool isFreed = false;
  std::optional<std::string> holder;
  std::vector<DanglingPointer> dangling;
  // These three come from a recording.
  std::optional<uint64_t> requested;
  std::optional<std::vector<Frame>> allocatedAt;
  std::optional<std::vector<Frame>> freedAt;  // only the function that called free

  static void jsonFields(auto& self, auto& field) {
    field("address", self.address);
    field("bytes", self.bytes);
    field("type", self.type);
    field("guessed", self.guessed);
    field("freed", self.isFreed);
    field("holder", self.holder);
    field("dangling", self.dangling);
    field.ifSet("requested", self.requested);
    field.ifSet("allocated_at", self.allocatedAt);
    field.ifSet("freed_at", self.freedAt);
  }
};

enum class AddressKind {
  Unknown,  // the kernel gave none
  NearNull,
  Block,
  InsideBlock,
  PastBlock,
  FreedBlock,
  DamagedHeap,
  BetweenBlocks,
  Stack,
  StackGuard,
  Global,
  ReadOnly,
  NoAccess,
  NotCode,
  GoneCode,
  PastFile,
  Mapping,
  Unmapped,
};
constexpr auto namesOf(AddressKind /*any*/) {
  return enumNames("unknown", "near-null", "block", "inside-block", "past-block", "freed-block",
                   "damaged-heap", "between-blocks", "stack", "stack-guard", "global", "read-only",
                   "no-access", "not-code", "gone-code", "past-file", "mapping", "unmapped");
}

// What is at an address that a thread failed on.
struct AddressReport {
  AddressKind kind = AddressKind::Unknown;
  std::optional<Address> address;
  std::optional<std::string> name;  // of the variable, file or JIT method there
  std::optional<SuspectReport> block;
  bool inferred = false;  // the block is gone, and only a pointer to it suggests that it was there
  bool isJump = false;    // the thread tried to run it

  static void jsonFields(auto& self, auto& field) {
    field("kind", self.kind);
    field("address", self.address);
    field("name", self.name);
    field("block", self.block);
    field("inferred", self.inferred);
    field("jumped", self.isJump);
  }
};

// The calls that filled a stack.
struct RecursionReport {
  std::vector<std::string> functions;  // that repeat, callers first; empty if none does
  std::optional<uint64_t> frames;      // estimated from the innermost few hundred
  uint64_t stackBytes = 0;

  static void jsonFields(auto& self, auto& field) {
    field("functions", self.functions);
    field("frames", self.frames);
    field("stack_bytes", self.stackBytes);
  }
};

// What glibc's last message complains of.
enum class AbortReason {
  DoubleFree,
  DoubleFreeOrHeader,
  InvalidPointer,
  BrokenHeader,
  BrokenTop,
  BrokenList,
  StackSmashed,
  BufferOverflow,
  Assertion,
};
constexpr auto namesOf(AbortReason /*any*/) {
  return enumNames("double-free", "double-free-or-header", "invalid-pointer", "broken-header",
                   "broken-top", "broken-list", "stack-smashed", "buffer-overflow", "assertion");
}

// The call to free or realloc in which a thread died.
struct FailedCallReport {
  std::string function;
  AddressReport pointer;

  static void jsonFields(auto& self, auto& field) {
    field("function", self.function);
    field("pointer", self.pointer);
  }
};

struct DeathReport {
  std::string signal;
  uint64_t thread = 0;
  std::optional<std::string> message;  // that glibc kept for abort
  std::vector<Frame> stack;
  std::optional<AbortReason> reason;
  std::optional<uint64_t> sender;  // the other process that sent the signal
  std::optional<AddressReport> fault;
  std::optional<SuspectReport> readFrom;  // the freed block that seems to have held that address
  std::optional<RecursionReport> recursion;
  std::optional<FailedCallReport> call;

  static void jsonFields(auto& self, auto& field) {
    field("signal", self.signal);
    field("thread", self.thread);
    field("message", self.message);
    field.ifSet("reason", self.reason);
    field.ifSet("sender", self.sender);
    field.ifSet("fault", self.fault);
    field.ifSet("read_from", self.readFrom);
    field.ifSet("recursion", self.recursion);
    field.ifSet("call", self.call);
    field("stack", self.stack);
  }
};

// The bug that would explain some damage. The last two are for when the bug is not known.
enum class DamageKind {
  Overflow,
  DoubleFree,
  InvalidFree,
  WriteAfterFree,
  BrokenHeader,
  BrokenList
};
constexpr auto namesOf(DamageKind /*any*/) {
  return enumNames("overflow", "double-free", "invalid-free", "write-after-free", "broken-header",
                   "broken-list");
}

// What was seen at the damage's address.
enum class DamageEvidence {
  Header,
  Link,
  FreeBlock,
  ListedTwice,
  ListedInside,
  ListLength,
  FailedCall
};
constexpr auto namesOf(DamageEvidence /*any*/) {
  return enumNames("header", "link", "free-block", "listed-twice", "listed-inside", "list-length",
                   "failed-call");
}

// How far the writing went past the end of a block.
struct OverrunReport {
  uint64_t least = 0;
  std::optional<uint64_t> most;  // up to the next sound header

  static void jsonFields(auto& self, auto& field) {
    field("least", self.least);
    field("most", self.most);
  }
};

// `kind` and `suspect` are inferred from the evidence at `address`.
struct DamageReport {
  DamageKind kind = DamageKind::BrokenHeader;
  Address address;  // null for the head of a list
  DamageEvidence evidence = DamageEvidence::Header;
  std::string allocator;
  std::optional<SuspectReport> suspect;
  std::optional<OverrunReport> overrun;
  // What was written, if it was asked for: one of these.
  std::optional<std::string> text;
  std::optional<std::string> hexadecimal;

  static void jsonFields(auto& self, auto& field) {
    field("kind", self.kind);
    field("address", self.address);
    field("evidence", self.evidence);
    field("allocator", self.allocator);
    field("suspect", self.suspect);
    field.ifSet("overrun", self.overrun);
    field.ifSet("contents", self.text);
    field.ifSet("hex", self.hexadecimal);
  }
};

}  // namespace memwalk

#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "heap/type.hpp"

namespace memwalk {

// One step on the way to a block. It is made of the program's identifiers, and never of its data.
struct Step {
  enum class Kind : uint8_t {
    // From one block to the next.
    Element,  // of a container, or of a list or tree
    Key,      // of a map
    Field,    // `name`
    Offset,   // a field with no name, `number` bytes into its block
    Several,  // `name` is their text, and `number` that of their LabelTable::Chain
    Owner,    // `name`, a context or pool inside the one before it
    // From a suspended frame, or as the first step.
    Local,  // `name`, in the function `scope`, which is at line `number` of `file`
    // The first step.
    Global,        // `name`, in the module `scope` of a language
    Symbol,        // the variable `name`, in the ELF module `scope`
    ModuleOffset,  // a variable with no symbol, at address `number` of the ELF module `scope`
    Stack,         // of thread `number`
    Tasks,         // that an async runtime is running; `name` is the type of their futures
    Other,         // `name` describes it
  };

  Kind kind = Kind::Element;
  std::string name;
  std::string scope;
  std::string file;
  uint64_t number = 0;

  auto operator<=>(const Step&) const = default;

  // As a first step: it is no variable's name.
  bool isPhrase() const {
    return kind == Kind::Stack || kind == Kind::Tasks || kind == Kind::Other;
  }
  std::string text() const;
};

// The way from a root to some blocks, such as shop.cache.SESSIONS[*].history[*].
struct Path {
  std::vector<Step> steps;

  std::string text() const;
  // Less what changes as the program runs: threads' ids, and the lines that functions are at.
  Path stable() const;
};

// What an edge of the heap's graph adds to a path, in 28 bits.
class Label {
 public:
  // The target is a part of its source, and has the same path: the table of a dict.
  static constexpr Label part() { return Label(0); }
  // The target is the value of a root.
  static constexpr Label value() { return Label(1); }
  static constexpr Label element() { return Label(2); }
  static constexpr Label key() { return Label(3); }
  // What lies too far in to be a field is an element.
  static constexpr Label atOffset(uint64_t bytes) {
    return bytes < kFirstNamed - kFirstOffset ? Label(kFirstOffset + static_cast<uint32_t>(bytes))
                                              : element();
  }
  static constexpr unsigned kBits = 28;

  constexpr Label() = default;
  constexpr explicit Label(uint32_t bits) : bits_(bits) {}
  constexpr uint32_t bits() const { return bits_; }
  constexpr auto operator<=>(const Label&) const = default;

  constexpr bool isOffset() const { return bits_ >= kFirstOffset && bits_ < kFirstNamed; }
  constexpr uint64_t offset() const { return bits_ - kFirstOffset; }

 private:
  friend class LabelTable;
  static constexpr uint32_t kFirstOffset = 4;
  static constexpr uint32_t kFirstNamed = uint32_t{1} << (kBits - 1);

  uint32_t bits_ = 0;
};

// The steps that labels with a name stand for. Any thread may use it.
class LabelTable {
 public:
  Label labelOf(Step step) { return Label(Label::kFirstNamed + steps_.numberOf(std::move(step))); }
  Label field(std::string name) { return labelOf({Step::Kind::Field, std::move(name)}); }

  // One pointer can be several steps from its block's start, as in .cache.entries[*]. The steps
  // before the last lead to parts of that block.
  struct Chain {
    Label first;      // which may be a chain too
    TypeNumber type;  // of what that leads to
    Label last;
    auto operator<=>(const Chain&) const = default;
  };
  Label labelOf(Chain chain);
  std::optional<Chain> chainOf(Label label) const;

  // The labels with a name are numbered from 0.
  uint32_t size() const { return steps_.size(); }
  const Step& operator[](uint32_t number) const { return steps_[number]; }
  static std::optional<uint32_t> numberOf(Label label) {
    return label.bits() >= Label::kFirstNamed ? std::optional(label.bits() - Label::kFirstNamed)
                                              : std::nullopt;
  }

  // Nothing for a part or a value.
  std::optional<Step> stepOf(Label label) const;

 private:
  NumberedValues<Step> steps_;
  NumberedValues<Chain> chains_;
};

// The numbers of the types and labels that are known for one heap.
struct HeapNames {
  TypeTable types;
  LabelTable labels;
};

}  // namespace memwalk

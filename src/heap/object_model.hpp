#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/caveats.hpp"
#include "heap/block_index.hpp"
#include "heap/path.hpp"
#include "heap/type.hpp"
#include "heap/type_proposals.hpp"
#include "heap/typed_pointers.hpp"

namespace memwalk {

// Tells the types of one language's blocks. Each thread has its own, so it may keep caches.
class TypeReader {
 public:
  virtual ~TypeReader() = default;

  // Sets `types[i]` for each of `blocks` that it recognises, and leaves the rest at 0. It may also
  // propose types for the blocks that these own.
  virtual void readBlocks(std::span<const Block> blocks, std::span<TypeNumber> types) = 0;
  // Proposes types for the blocks that the memory of a root owns.
  virtual void readRoot(Range /*memory*/, uint64_t /*holder*/) {}
  // Makes the proposals that it has put off.
  virtual void finish() {}
};

// What an ObjectReader finds in a batch of blocks.
struct Objects {
  // The count of an object that is never freed, or whose references are not all counted.
  static constexpr int32_t kUncounted = 1 << 30;

  static constexpr uint16_t kWholeBlock = UINT16_MAX;

  struct Object {
    BlockNumber block;
    int32_t referenceCount;
    uint8_t headerBytes;  // references to it point this far into its block
    bool isContainer;     // it can refer to other objects
    // How much of it may have pointers that `references` lacks: 0, its struct, or kWholeBlock. The
    // rest of a block is what earlier blocks left there.
    uint16_t scannedBytes;
  };

  struct Reference {
    enum class Kind : uint8_t {
      Counted,  // to an object, whose reference count includes it
      Alias,    // a better name for a reference that another object has, and counts
      Storage,  // to a block that is no object, and whose pointers are all listed as the source's
    };
    BlockNumber source;
    Address target;
    Label label;
    Kind kind = Kind::Counted;
  };

  std::vector<Object> objects;
  std::vector<Reference> references;  // in the order of their sources
};

// Lists one language's objects and what they refer to. Each thread has its own.
class ObjectReader {
 public:
  virtual ~ObjectReader() = default;

  // Appends to `found`. It leaves out what does not keep its target alive, such as weak references.
  virtual void read(std::span<const Block> blocks, Objects& found) = 0;
};

// A variable that a language's own records name.
struct NamedVariable {
  Step name;
  Address value;
  Label label = Label::value();
  bool isOfThread = false;
  std::string_view family;      // the name under which the small ones of its kind are summed
  bool isAlwaysSummed = false;  // with those, however large it is
  bool mayBeStale = false;      // it counts only for an object whose references are not all known
};

// What holds much of the heap.
struct LargeHolder {
  Path path;
  Type type;
  Type elementType;      // `type`, if it has none
  Path largestPart;      // where most of its bytes are: `path`, or one below it
  bool hasMany = false;  // elements
  bool isNamed = true;   // most of its bytes have a type that is no guess
  // If not, the last declared type on the way to them, and its member that leads on. May be empty.
  std::string lastType;
  std::string lastMember;
};

// A member of an object.
struct ObjectField {
  uint64_t offset;  // in its block
  std::string name;
  std::string type;
  std::optional<Address> target;     // where it points
  std::optional<uint64_t> elements;  // of a container
  std::optional<std::string> value;
};

// A word that the program declares as a pointer.
struct DeclaredPointer {
  std::string name;         // "config.current" in a variable, and "Session.peer" in a block
  std::string pointeeType;  // empty if it is void
};

// Lost objects that keep each other's reference counts up.
struct OwnerCycles {
  std::string type;   // "Arc<Peer>"
  std::string field;  // one that closes a cycle: "Peer.other"
  bool guessed = false;
  uint64_t cycles = 0;
  std::vector<std::string> remedies;
};

// A fault that only one language's programs can have.
struct ModelFinding {
  std::string finding;
  uint64_t bytes = 0;
  std::optional<Step> root;  // if set, `bytes` is what this holds, which only the graph knows
  std::function<std::string(uint64_t bytes)> describe;
  std::vector<std::string> remedies;
  bool mattersAtAnySize = false;
};

// An allocator says where blocks are, and an object model says what one language's blocks mean. It
// works on batches of blocks, and knows nothing of graphs or reports. A block that no model
// describes is scanned conservatively. To add one, give it a folder in languages/ and a line in
// languages/registry.cpp.
class ObjectModel {
 public:
  virtual ~ObjectModel() = default;

  virtual std::unique_ptr<TypeReader> makeTypeReader(TypeTable& types,
                                                     TypeProposals& proposals) const = 0;

  // The same by the blocks' contents alone, with no debug information and with every shape guessed
  // at. Version 1 of reports named blocks so, and baselines and suppressions have those names.
  // Null if the model has no such names.
  virtual std::unique_ptr<TypeReader> makeShapeReader(TypeTable& types,
                                                      TypeProposals& proposals) const {
    return makeTypeReader(types, proposals);
  }

  // Called before its type readers are made. A model that learns types by following pointers does
  // that here.
  // Without `reachable`, only the blocks that the scan doubted will be asked about.
  virtual void prepareTypes(bool /*reachable*/) {}
  // These four give what that found.
  virtual std::optional<TypedPointers> takePointers() { return std::nullopt; }
  virtual std::vector<ModelFinding> findings() const { return {}; }
  virtual std::vector<OwnerCycles> ownerCycles() const { return {}; }
  // Of the object at `address`, which is in `block`.
  virtual std::vector<ObjectField> fieldsAt(const Block& /*block*/, Address /*address*/,
                                            bool /*withValues*/) const {
    return {};
  }
  // Of the word at `place`, which is in `block`, or in a module's variables if that is null.
  virtual std::optional<DeclaredPointer> pointerAt(Address /*place*/,
                                                   const Block* /*block*/) const {
    return std::nullopt;
  }
  // What has kept it from naming blocks so far.
  virtual Caveats caveats() const { return {}; }

  // A model that can list references, and count them, overrides these three.
  virtual bool countsReferences() const { return false; }
  virtual std::unique_ptr<ObjectReader> makeObjectReader(LabelTable& /*labels*/) const {
    return nullptr;
  }
  // If two lead to an object by paths of one length, the earlier one names it. Those with one name
  // are one root.
  virtual std::vector<NamedVariable> findVariables() const { return {}; }

  // What its programmers can do about it. Empty if the holder is not of this language.
  virtual std::vector<std::string> remediesForHolder(const LargeHolder& /*holder*/) const {
    return {};
  }
  // What would give it a better name, if anything would.
  virtual std::optional<std::string> adviceOnNaming(const LargeHolder& /*holder*/) const {
    return std::nullopt;
  }
  // Remedies for objects that only its collector would free, and for those whose counts are too
  // high.
  virtual std::vector<std::string> remediesForCycles(const Type& /*type*/) const { return {}; }
  virtual std::vector<std::string> remediesForLeakedReferences(const Type& /*type*/) const {
    return {};
  }
};

using ObjectModels = std::vector<std::unique_ptr<ObjectModel>>;

}  // namespace memwalk

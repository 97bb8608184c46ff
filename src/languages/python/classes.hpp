#pragma once

#include <array>
#include <string>
#include <unordered_map>

#include "heap/block_index.hpp"
#include "heap/type.hpp"
#include "languages/python/layout.hpp"

namespace memwalk::python {

// The built-in type whose layout a class's objects begin with.
enum class Base : uint8_t {
  Other,  // only its members are known
  Object,
  Leaf,  // a number or bytes: it refers to nothing
  Str,
  Tuple,
  List,
  Dict,
  Set,
  Deque,
  Module,
  Type,
  Function,
  BuiltinFunction,
  Code,
  Cell,
  Frame,
  Generator,
  Exception,
  Traceback,
  WeakReference,
  Wrapper,  // of the one object that it begins with, as a dict's view is
  LruCache,
  LruEntry,
  ThreadLocal,
  Context,
  ContextVariable,
  HashTrie,
  Future,
};

struct Class {
  static constexpr uint64_t kInlineValues = 1 << 2;
  static constexpr uint64_t kManagedWeakList = 1 << 3;
  static constexpr uint64_t kManagedDict = 1 << 4;
  static constexpr uint64_t kHeapType = 1 << 9;
  static constexpr uint64_t kCollected = 1 << 14;

  Address address;
  std::string name;
  uint64_t flags = 0;
  uint64_t basicSize = 0;
  uint8_t headerBytes = 0;  // before each object, in its block
  Base base = Base::Other;
  Address builtin;      // the class that `base` stands for, if any
  uint32_t number = 0;  // among those that its ClassFinder has met

  Type type() const;
};

// An object that a block holds.
struct Object {
  Address address;
  const Class* ofClass;
  int32_t referenceCount;
  Bytes bytes;  // from `address` to the end of the block, as far as the image has them in one piece
};

// Recognises classes and objects by their own records. One thread uses it.
class ClassFinder {
 public:
  // Without a layout, it takes a build with the GIL, of any release and word size.
  ClassFinder(const Image& image, const std::optional<Layout>& layout);

  // These take any word, and give null unless what it points at holds together.
  const Class* classAt(Address type) {
    Recent& recent = recent_[type.value / 16 % kRecent];
    if (recent.type != type) [[unlikely]]
      recent = {type, lookUp(type)};
    return recent.found;
  }
  const Class* classOf(Address object) {
    return object ? classAt(image_.pointer(object + typeOffset_)) : nullptr;
  }
  bool is(Address object, Base base) {
    const Class* found = classOf(object);
    return found != nullptr && found->base == base;
  }

  // Nothing for one that is dead, and waits on a free list.
  std::optional<Object> objectIn(const Block& block);

 private:
  static constexpr size_t kRecent = 1021;
  struct Recent {
    Address type;
    const Class* found = nullptr;
  };

  [[gnu::noinline]] const Class* lookUp(Address type);
  Address member(Address type, uint64_t offset) const;
  bool isClass(Address type) const;
  int32_t countOf(Bytes object) const;

  const Image& image_;
  const std::optional<Layout>& layout_;
  uint64_t shift_;
  uint64_t typeOffset_;
  std::unordered_map<uint64_t, Class> known_;
  std::array<Recent, kRecent> recent_{};
};

}  // namespace memwalk::python

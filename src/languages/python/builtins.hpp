#pragma once

#include <string>
#include <vector>

#include "languages/python/classes.hpp"

namespace memwalk::python {

// The storage of a dict. A half-updated or damaged one has no entries.
struct DictTable {
  Address keys;
  Address values;  // set if the keys are shared with other dicts, and the values are apart
  bool hasValuesInObject = false;  // which owns them
  Range entries;
  uint64_t entryBytes = 0;  // each ends with its key and its value

  uint64_t size() const { return entryBytes == 0 ? 0 : entries.size() / entryBytes; }
};

// Reads the built-in objects that names and references are made of. Every length is checked against
// the block that it describes. One thread uses it.
class Builtins {
 public:
  Builtins(const Image& image, const BlockIndex& index, const std::optional<Layout>& layout)
      : image_(image), index_(index), layout_(layout.value()), classes_(image, layout) {}

  const Image& image() const { return image_; }
  const Layout& layout() const { return layout_; }
  ClassFinder& classes() { return classes_; }

  // `offset` is as a build with the GIL has it.
  Address member(Address object, uint64_t offset) const {
    return image_.pointer(object + layout_.shift + offset);
  }
  int64_t smallMember(Address object, uint64_t offset) const {
    return int32At(object + layout_.shift + offset);
  }
  int64_t int32At(Address at) const { return static_cast<int32_t>(image_.word(at)); }

  // The `count` items at `start`. Empty unless they lie in one block, or in a module's data.
  Range array(Address start, uint64_t count, uint64_t itemBytes = kWord) const;

  // Calls `visit` with each word of `items`.
  template <class Visit>
  void forEachItem(Range items, Visit visit) const {
    const Bytes bytes = image_.view(items);
    for (uint64_t at = 0; at < items.size(); at += kWord)
      visit(at + kWord <= bytes.size() ? Address{load<uint64_t>(&bytes[at])}
                                       : image_.pointer(items.start + at));
  }

  // These take any word, and give nothing if it is not of their type.
  std::vector<Address> tupleItems(Address tuple);
  Bytes bytesOf(Address bytes);
  std::string textOf(Address string);  // as UTF-8
  DictTable tableOf(Address dict);

  DictTable tableOfKeys(Address keys) const;
  Address keyOf(const DictTable& table, uint64_t entry) const {
    return image().pointer(table.entries.start + ((entry + 1) * table.entryBytes - 2 * kWord));
  }

  // Calls `visit` with each key and its value.
  template <class Visit>
  void forEachEntry(const DictTable& table, Visit visit) const {
    const Bytes bytes = image_.view(table.entries);
    const auto wordAt = [&](uint64_t at) {
      return at + kWord <= bytes.size() ? Address{load<uint64_t>(&bytes[at])}
                                        : image_.pointer(table.entries.start + at);
    };
    for (uint64_t end = table.entryBytes, entry = 0; end <= table.entries.size() && end != 0;
         end += table.entryBytes, ++entry) {
      const Address key = wordAt(end - 2 * kWord);
      const Address value =
          table.values ? image_.pointer(table.values + entry * kWord) : wordAt(end - kWord);
      if (key && value) visit(key, value);
    }
  }

  // Whether the string has its text in its own block, and so points at no other.
  bool isPlainAscii(const Object& string) const;

  // The text of `string` if it may be a name from the program's source: the compiler interns those.
  // Empty for anything else, which may be the program's data.
  std::string identifierOf(Address string);

 private:
  struct StringState {
    bool isInterned, isCompact, isAscii;
    unsigned characterBytes;
  };
  StringState decodeState(uint64_t bits) const;

  const Image& image_;
  const BlockIndex& index_;
  const Layout& layout_;
  ClassFinder classes_;
};

bool isIdentifier(std::string_view text);

}  // namespace memwalk::python

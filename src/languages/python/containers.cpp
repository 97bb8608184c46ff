#include "languages/python/containers.hpp"

namespace memwalk::python {
namespace {

class ItemReader {
 public:
  ItemReader(const Object& object, Builtins& builtins, ReferenceList& references)
      : object_(object),
        builtins_(builtins),
        shift_(builtins.layout().shift),
        references_(references) {}

  bool readTuple() {
    const uint64_t first = shift_ + builtins_.layout().tupleItems;
    const bool liesInBytes = size() < UINT32_MAX && first + size() * kWord <= object_.bytes.size();
    return addElements(liesInBytes ? Range::sized(object_.address + first, size() * kWord)
                                   : builtins_.array(object_.address + first, size()));
  }

  // The slots past its size are stale.
  bool readList() {
    constexpr uint64_t kItems = 24;
    constexpr uint64_t kCapacity = 32;
    if (size() > member(kCapacity).value || !addElements(builtins_.array(member(kItems), size())))
      return false;
    references_.addStorage(member(kItems));
    return true;
  }

  // Keys that are shared are their class's to hold.
  bool readDict() {
    const DictTable table = builtins_.tableOf(object_.address);
    if (table.size() < member(offset::kSize).value) return false;
    builtins_.forEachEntry(table, [&](Address key, Address value) {
      table.hasValuesInObject ? references_.addAlias(value, Label::element())
                              : references_.addCounted(value, Label::element());
      if (!table.values) references_.addCounted(key, Label::key());
    });
    if (!table.hasValuesInObject) references_.addStorage(table.values ? table.values : table.keys);
    return !table.values;
  }

  bool readSet() {
    constexpr uint64_t kMask = 32;
    constexpr uint64_t kTable = 40;
    constexpr uint64_t kSmallTable = 64;
    const Range table = builtins_.array(member(kTable), member(kMask).value + 1, 2 * kWord);
    bool isKey = false;
    builtins_.forEachItem(table, [&](Address word) {
      if ((isKey = !isKey)) references_.addCounted(word, Label::element());
    });
    if (!table.empty() && table.start != object_.address + shift_ + kSmallTable)
      references_.addStorage(table.start);
    return !table.empty();
  }

  // A chain of blocks, each with a link back, 64 items and a link on.
  bool readDeque() {
    constexpr uint64_t kFirstBlock = 24;
    constexpr uint64_t kFirstIndex = 40;
    constexpr uint64_t kSpareCount = 72;
    constexpr uint64_t kMostSpare = 16;
    constexpr uint64_t kBlockItems = 64;
    Address block = member(kFirstBlock);
    Address previous;
    uint64_t first = member(kFirstIndex).value;
    for (uint64_t left = size(); left != 0 || !previous; first = 0) {
      const Image& image = builtins_.image();
      // The link back shows that a damaged chain has not begun to go round.
      const bool isLinked =
          !previous || (image.pointer(block) == previous && block != member(kFirstBlock));
      if (first >= kBlockItems || !isLinked || builtins_.array(block, kBlockItems + 2).empty())
        return false;
      const uint64_t count = std::min(left, kBlockItems - first);
      builtins_.forEachItem(Range::sized(block + (1 + first) * kWord, count * kWord),
                            [&](Address item) { references_.addCounted(item, Label::element()); });
      references_.addStorage(block);
      left -= count;
      previous = std::exchange(block, image.pointer(block + (1 + kBlockItems) * kWord));
    }
    for (uint64_t spare = 0; builtins_.layout().isAtLeast(11) &&
                             spare < std::min(member(kSpareCount).value, kMostSpare);
         ++spare)
      references_.addStorage(member(kSpareCount + (1 + spare) * kWord));
    return true;
  }

 private:
  Address member(uint64_t offset) const {
    const uint64_t at = shift_ + offset;
    return at + kWord <= object_.bytes.size() ? Address{load<uint64_t>(&object_.bytes[at])}
                                              : builtins_.member(object_.address, offset);
  }
  uint64_t size() const { return member(offset::kSize).value; }

  bool addElements(Range items) {
    builtins_.forEachItem(items,
                          [&](Address item) { references_.addCounted(item, Label::element()); });
    return items.size() / kWord == size();
  }

  const Object& object_;
  Builtins& builtins_;
  uint64_t shift_;
  ReferenceList& references_;
};

}  // namespace

bool addItems(const Object& container, Builtins& builtins, ReferenceList& references) {
  ItemReader reader(container, builtins, references);
  switch (container.ofClass->base) {
    case Base::Tuple: return reader.readTuple();
    case Base::List: return reader.readList();
    case Base::Dict: return reader.readDict();
    case Base::Set: return reader.readSet();
    case Base::Deque: return reader.readDeque();
    default: return false;
  }
}

}  // namespace memwalk::python

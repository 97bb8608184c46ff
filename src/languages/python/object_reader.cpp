#include "languages/python/object_reader.hpp"

#include <deque>

#include "languages/python/class_fields.hpp"
#include "languages/python/containers.hpp"
#include "languages/python/contexts.hpp"
#include "languages/python/frames.hpp"

namespace memwalk::python {
namespace {

// Of two references to one object, the first names it. So each object lists its best names first,
// and then the dicts and tuples that really hold those objects.
class PythonObjectReader final : public ObjectReader {
 public:
  PythonObjectReader(const Image& image, const BlockIndex& index,
                     const std::optional<Layout>& layout, const SourceNames& names,
                     LabelTable& labels)
      : image_(image),
        builtins_(image, index, layout),
        layout_(builtins_.layout()),
        frames_(builtins_),
        names_(names),
        labels_(labels),
        classLabel_(labels.field("__class__")) {}

  void read(std::span<const Block> blocks, Objects& found) override {
    for (const Block& block : blocks) {
      const std::optional<Object> object = builtins_.classes().objectIn(block);
      if (!object) continue;
      const Class& ofClass = *object->ofClass;
      const ClassFields& fields = fieldsOf(ofClass);
      references_.begin(block.number, found);
      const bool isBaseRead = addBase(*object);
      addAttributes(*object, fields);
      for (const auto [offset, label] : fields.fields) {
        if (offset + kWord <= block.range.end - object->address)
          references_.addCounted(wordOf(*object, offset), label);
      }
      if ((ofClass.flags & Class::kHeapType) != 0)
        references_.addCounted(ofClass.address, classLabel_);
      found.objects.push_back(
          {block.number, object->referenceCount, ofClass.headerBytes,
           (ofClass.flags & Class::kCollected) != 0 || ofClass.base == Base::Code,
           fields.isComplete && isBaseRead ? uint16_t{0} : fields.structBytes});
    }
  }

 private:
  const ClassFields& fieldsOf(const Class& ofClass) {
    if (fields_.size() <= ofClass.number) fields_.resize(ofClass.number + 1);
    std::optional<ClassFields>& fields = fields_[ofClass.number];
    if (!fields) fields = findFields(ofClass, builtins_, names_, labels_);
    return *fields;
  }

  Address wordOf(const Object& object, uint64_t offset) const {
    return offset < object.bytes.size() - kWord ? Address{load<uint64_t>(&object.bytes[offset])}
                                                : image_.pointer(object.address + offset);
  }
  Address member(const Object& object, uint64_t offset) const {
    return wordOf(object, layout_.shift + offset);
  }

  // Returns false if the built-in part of the object may have other pointers.
  bool addBase(const Object& object) {
    switch (object.ofClass->base) {
      case Base::Str: return builtins_.isPlainAscii(object);
      case Base::Tuple:
      case Base::List:
      case Base::Dict:
      case Base::Set:
      case Base::Deque: return addItems(object, builtins_, references_);
      case Base::Type: addSharedKeys(object); break;
      case Base::Function: addFunction(object); break;
      case Base::Code: addConstants(object); break;
      case Base::Frame: addFrameObject(object); break;
      case Base::Generator: addGenerator(object); break;
      case Base::LruCache: addCache(object); break;
      case Base::LruEntry: addCacheEntry(object); break;
      case Base::ThreadLocal: addThreadLocals(object); break;
      case Base::Context: addContext(object); break;
      case Base::Future: addTask(object); break;
      default: break;
    }
    return true;
  }

  // From 3.11 an object may keep its attributes' values in an array, and have no dict.
  void addAttributes(const Object& object, const ClassFields& fields) {
    const Class& ofClass = *object.ofClass;
    if (fields.dictOffset != 0)
      return addNamespace(wordOf(object, offsetOfDict(object, fields.dictOffset)), ofClass.base);
    if (!layout_.isAtLeast(11) || (ofClass.flags & Class::kManagedDict) == 0) return;
    Address dict = image_.pointer(object.address - (layout_.isFreeThreaded ? 1 : 3) * kWord);
    Address values;
    uint64_t count = fields.attributes.size();
    if (layout_.minor == 11) {
      values = image_.pointer(object.address - 4 * kWord);
    } else if (layout_.minor == 12 && dict.value % 2 == 1) {
      values = std::exchange(dict, {}) + 1;
    } else if (layout_.isAtLeast(13) && (ofClass.flags & Class::kInlineValues) != 0) {
      // They follow the bytes of their capacity, their number, and two flags. The last is "valid".
      const uint64_t header = wordOf(object, ofClass.basicSize).value;
      count = (header >> 24 & 0xff) != 0 ? std::min(count, header & 0xff) : 0;
      values = object.address + ofClass.basicSize + kWord;
    }
    if (values) {
      const bool liesInObject =
          values - object.address + count * kWord <= object.bytes.size() && values > object.address;
      const Label* label = fields.attributes.data();
      builtins_.forEachItem(
          liesInObject ? Range::sized(values, count * kWord) : builtins_.array(values, count),
          [&](Address value) { references_.addCounted(value, *label++); });
      if (!layout_.isAtLeast(13)) references_.addStorage(values);
    }
    addNamespace(dict, ofClass.base);
  }

  // A negative offset counts from the end of the object's items.
  uint64_t offsetOfDict(const Object& object, int64_t dictOffset) const {
    if (dictOffset > 0) return dictOffset;
    const Class& ofClass = *object.ofClass;
    const auto size = static_cast<int32_t>(member(object, offset::kSize).value);
    const uint64_t itemBytes = builtins_.member(ofClass.address, offset::kItemSize).value;
    return roundUp(ofClass.basicSize + std::abs(int64_t{size}) * itemBytes, kWord) + dictOffset;
  }

  // An instance with more attributes than anyone would type is being used as a dict.
  void addNames(Address dict, Base owner) {
    constexpr uint64_t kMostAttributes = 200;
    const DictTable table = builtins_.tableOf(dict);
    // The code that named a module's or a class's attributes is freed once it has run.
    const bool isInstance = owner != Base::Module && owner != Base::Type;
    if (isInstance && table.size() > kMostAttributes) return;
    builtins_.forEachEntry(table, [&](Address key, Address value) {
      if (isInstance && !names_.contains(key)) return references_.addAlias(value, Label::element());
      const auto [known, isNew] = attributes_.try_emplace(key.value);
      if (isNew) known->second = labelOfAttribute(key, builtins_, labels_);
      references_.addAlias(value, known->second);
    });
  }

  void addNamespace(Address dict, Base owner) {
    if (!dict) return;
    addNames(dict, owner);
    references_.addCounted(dict, Label::part());
  }

  // The names of its instances' attributes. A scan would take the table's sizes for pointers.
  void addSharedKeys(const Object& type) {
    if ((member(type, offset::kTypeFlags).value & Class::kHeapType) == 0) return;
    const Address keys = member(type, layout_.sharedKeys);
    if (!keys) return;
    const DictTable table = builtins_.tableOfKeys(keys);
    for (uint64_t entry = 0; entry < table.size(); ++entry)
      references_.addCounted(builtins_.keyOf(table, entry), Label::part());
    references_.addStorage(keys);
  }

  Label labelIn(std::string_view group, const std::string& name) {
    return labels_.field(name.empty() ? std::string(group) : std::string(group) + "." + name);
  }

  struct FunctionLabels {
    std::vector<Label> defaults;  // from the last argument backwards
    std::vector<Label> closure;   // likewise
  };

  void addFunction(const Object& function) {
    const Layout::Function& at = layout_.function;
    const Address code = member(function, at.code);
    FunctionLabels& known = functions_[code.value];
    // `items` are for the names that come just before `end`.
    const auto addNamed = [&](const std::vector<Address>& items, std::optional<size_t> end,
                              std::string_view group, std::vector<Label>& labels, auto valueOf) {
      if (items.empty()) return;
      const std::vector<std::string>& names = frames_.localNamesOf(code);
      const size_t last = std::min(end.value_or(names.size()), names.size());
      for (size_t back = 0; back < std::min(items.size(), last); ++back) {
        if (back == labels.size()) labels.push_back(labelIn(group, names[last - 1 - back]));
        references_.addAlias(valueOf(items[items.size() - 1 - back]), labels[back]);
      }
    };
    addNamed(builtins_.tupleItems(member(function, at.defaults)),
             builtins_.smallMember(code, layout_.code.argumentCount), "__defaults__",
             known.defaults, std::identity());
    addNamed(builtins_.tupleItems(member(function, at.closure)), std::nullopt, "__closure__",
             known.closure, [&](Address cell) { return contentsOf(cell); });
    builtins_.forEachEntry(
        builtins_.tableOf(member(function, at.keywordDefaults)), [&](Address key, Address value) {
          references_.addAlias(value, labelIn("__kwdefaults__", builtins_.identifierOf(key)));
        });
  }

  Address contentsOf(Address cell) {
    return builtins_.classes().is(cell, Base::Cell) ? builtins_.member(cell, offset::kCellContents)
                                                    : Address();
  }

  // All that code holds is a part of its function.
  void addConstants(const Object& code) {
    const Layout::Code& at = layout_.code;
    for (const uint64_t offset : {at.constants, at.constants + kWord, at.localNames}) {
      for (const Address item : builtins_.tupleItems(member(code, offset)))
        references_.addAlias(item, Label::part());
    }
  }

  // What is on its stack, such as the coroutine that it awaits, is a part of it.
  void addFrame(Address frame, bool isRunning) {
    for (const auto& [value, isCounted, name] : frames_.slotsOf(frame, isRunning)) {
      Label label = Label::part();
      if (name != nullptr) {
        const auto [known, isNew] = locals_.try_emplace(name);
        if (isNew) known->second = labels_.labelOf(*name);
        label = known->second;
        references_.addAlias(contentsOf(value), label);
      }
      isCounted ? references_.addCounted(value, label) : references_.addAlias(value, label);
    }
  }

  // From 3.11 it has the frame's variables only once the frame has finished.
  void addFrameObject(const Object& frame) {
    constexpr uint64_t kFrame = 24;
    if (!layout_.isAtLeast(11)) return addFrame(frame.address, false);
    const Address own = frame.address + layout_.shift + layout_.frameInFrameObject;
    if (member(frame, kFrame) == own) addFrame(own, false);
  }

  void addGenerator(const Object& generator) {
    constexpr uint64_t kStateBeforeFrame = 5;
    if (!layout_.isAtLeast(11)) return;
    const uint64_t frame = layout_.shift + layout_.frameInGenerator;
    const int executing = layout_.isAtLeast(15) ? 4 : 0;
    const auto state = static_cast<int8_t>(field(generator.bytes, frame - kStateBeforeFrame, 1));
    if (state <= executing) addFrame(generator.address + frame, state == executing);
  }

  // A bounded cache's entries are in its dict, and also on a list that has a reference to each.
  void addNextEntry(const Object& cacheOrEntry) {
    constexpr uint64_t kNext = 24;
    const Address next = member(cacheOrEntry, kNext);
    if (builtins_.classes().is(next, Base::LruEntry)) references_.addCounted(next, Label::part());
  }

  void addCache(const Object& cache) {
    constexpr uint64_t kFunction = 88;
    references_.addCounted(member(cache, kFunction), labels_.field("__wrapped__"));
    addNextEntry(cache);
  }

  void addCacheEntry(const Object& entry) {
    constexpr uint64_t kKey = 40;
    constexpr uint64_t kResult = 48;
    references_.addCounted(member(entry, kResult), Label::element());
    references_.addCounted(member(entry, kKey), Label::key());
    addNextEntry(entry);
  }

  // It has a dict of each thread's attributes, in one of two places: patch releases differ.
  void addThreadLocals(const Object& local) {
    for (const uint64_t offset : {40, 48}) {
      const Address byThread = member(local, offset);
      if (!builtins_.classes().is(byThread, Base::Dict)) continue;
      builtins_.forEachEntry(builtins_.tableOf(byThread), [&](Address /*thread*/, Address dict) {
        addNames(dict, Base::ThreadLocal);
        references_.addAlias(dict, Label::part());
      });
      references_.addCounted(byThread, Label::part());
    }
  }

  void addContext(const Object& context) {
    forEachContextValue(context.address, builtins_, [&](Address variable, Address value) {
      const auto [known, isNew] = attributes_.try_emplace(variable.value);
      if (isNew) {
        std::string name = nameOfContextVariable(variable, builtins_);
        known->second = name.empty() ? Label::element() : labels_.field(std::move(name));
      }
      references_.addAlias(value, known->second);
    });
  }

  // A task's own fields follow a future's, in an order that changes. Their types tell them apart.
  void addTask(const Object& future) {
    constexpr uint64_t kMostWords = 6;
    const uint64_t first = builtins_.member(future.ofClass->builtin, offset::kBasicSize).value;
    for (uint64_t offset = first;
         offset < std::min(first + kMostWords * kWord, future.ofClass->basicSize);
         offset += kWord) {
      const Address value = wordOf(future, offset);
      if (builtins_.classes().is(value, Base::Generator))
        references_.addCounted(value, coroutineLabel_);
      if (builtins_.classes().is(value, Base::Context))
        references_.addCounted(value, contextLabel_);
    }
  }

  const Image& image_;
  Builtins builtins_;
  const Layout& layout_;
  FrameReader frames_;
  const SourceNames& names_;
  LabelTable& labels_;
  Label classLabel_;
  Label coroutineLabel_ = labels_.field("_coro");
  Label contextLabel_ = labels_.field("_context");
  ReferenceList references_;
  std::deque<std::optional<ClassFields>> fields_;   // by the class's number
  std::unordered_map<uint64_t, Label> attributes_;  // by the address of a key or a context variable
  std::unordered_map<uint64_t, FunctionLabels> functions_;  // by their code
  std::unordered_map<const Step*, Label> locals_;
};

}  // namespace

std::unique_ptr<ObjectReader> makeObjectReader(const Image& image, const BlockIndex& index,
                                               const std::optional<Layout>& layout,
                                               const SourceNames& names, LabelTable& labels) {
  return std::make_unique<PythonObjectReader>(image, index, layout, names, labels);
}

}  // namespace memwalk::python

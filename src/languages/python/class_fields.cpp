#include "languages/python/class_fields.hpp"

#include <algorithm>

#include "heap/object_model.hpp"
#include "languages/names.hpp"

namespace memwalk::python {
namespace {

// An empty name makes it a part of the object.
struct KnownField {
  uint64_t offset;
  std::string_view name;
};

// Those that the table of members lacks, or names less well.
std::vector<KnownField> knownFieldsOf(Base base, const Layout& layout) {
  const Layout::Function& function = layout.function;
  switch (base) {
    case Base::Type:
      return {{336, ""}, {344, ""}, {360, ""}};  // its bases, its MRO and its subclasses
    case Base::Function:
      return {{function.code, ""},
              {function.defaults, ""},
              {function.keywordDefaults, ""},
              {function.closure, ""}};
    case Base::BuiltinFunction: return {{24, "__self__"}};
    case Base::Code: return {{layout.code.localNames, ""}};
    case Base::Cell:
    case Base::Wrapper: return {{16, ""}};
    case Base::Frame: return {{layout.isAtLeast(11) ? 16U : 24U, "f_back"}};
    case Base::Generator:
      return layout.isAtLeast(11) ? std::vector<KnownField>() : std::vector<KnownField>{{16, ""}};
    case Base::Exception:
      return {{24, "args"},
              {layout.traceback, "__traceback__"},
              {layout.traceback + 8, "__context__"},
              {layout.traceback + 16, "__cause__"}};
    case Base::Traceback: return {{16, "tb_next"}};
    case Base::WeakReference: return {{24, "__callback__"}};
    case Base::LruCache: return {{72, ""}};
    case Base::Context: return {{24, ""}};
    case Base::ContextVariable: return {{24, "default"}};
    case Base::Future:
      return {{16, "_loop"},
              {24, "_callbacks"},
              {40, "_callbacks"},
              {48, "_exception"},
              {layout.isAtLeast(10) ? 64U : 56U, "_result"}};
    default: return {};
  }
}

// The bases whose readers list every pointer.
bool isFullyRead(Base base) {
  constexpr std::array kBases = {Base::Object, Base::Leaf,          Base::Str,     Base::Tuple,
                                 Base::List,   Base::Dict,          Base::Set,     Base::Deque,
                                 Base::Cell,   Base::WeakReference, Base::LruEntry};
  return std::ranges::count(kBases, base) != 0;
}

class FieldFinder {
 public:
  FieldFinder(const Class& ofClass, Builtins& builtins, const SourceNames& names,
              LabelTable& labels)
      : class_(ofClass),
        builtins_(builtins),
        layout_(builtins.layout()),
        names_(names),
        labels_(labels) {}

  ClassFields find() && {
    constexpr int kMostAncestors = 100;
    const bool hasManagedDict = layout_.isAtLeast(11) && (class_.flags & Class::kManagedDict) != 0;
    if (hasManagedDict) addAttributes();
    if (!hasManagedDict)
      found_.dictOffset =
          static_cast<int64_t>(builtins_.member(class_.address, offset::kDictOffset).value);
    for (const auto [offset, name] : knownFieldsOf(class_.base, layout_))
      add(offset + layout_.shift, std::string(name));

    Address ancestor = class_.address;
    for (int count = 0; ancestor && count < kMostAncestors;
         ++count, ancestor = builtins_.member(ancestor, offset::kBase))
      addMembers(ancestor);
    found_.isComplete = isFullyRead(class_.base) && addsOnlyKnownWords();
    // The items of the built-in types are listed, or are no pointers.
    const bool hasUnknownItems = builtins_.member(class_.address, offset::kItemSize) &&
                                 (class_.base == Base::Object || class_.base == Base::HashTrie);
    found_.structBytes = static_cast<uint16_t>(
        std::min<uint64_t>(hasUnknownItems ? UINT64_MAX : class_.basicSize, Objects::kWholeBlock));
    found_.isComplete = found_.isComplete && !hasUnknownItems;
    return std::move(found_);
  }

 private:
  void add(uint64_t offset, std::string name) {
    const bool isKnown =
        std::ranges::count(found_.fields, offset, &ClassFields::Field::offset) != 0 ||
        static_cast<int64_t>(offset) == found_.dictOffset;
    if (isKnown || offset < 2 * kWord + layout_.shift || offset >= class_.basicSize) return;
    found_.fields.push_back({offset, name.empty() || class_.base == Base::Code
                                         ? Label::part()
                                         : labels_.field(std::move(name))});
  }

  // The members of a struct sequence are the items of its tuple.
  void addMembers(Address ofClass) {
    constexpr uint64_t kMemberBytes = 40;
    constexpr uint64_t kMostMembers = 4096;
    constexpr std::array<int64_t, 2> kObjectKinds = {6, 16};
    const Image& image = builtins_.image();
    const Address first = builtins_.member(ofClass, offset::kMembers);
    if (!first || class_.base == Base::Tuple) return;
    for (Address member = first;
         image.pointer(member) && member < first + kMostMembers * kMemberBytes;
         member += kMemberBytes) {
      if (std::ranges::count(kObjectKinds, builtins_.int32At(member + 8)) != 0)
        add(image.word(member + 16), nameAt(image, image.pointer(member)));
    }
  }

  void addAttributes() {
    const Address keys = (class_.flags & Class::kHeapType) != 0
                             ? builtins_.member(class_.address, layout_.sharedKeys)
                             : Address();
    if (!keys) return;
    const DictTable table = builtins_.tableOfKeys(keys);
    for (uint64_t entry = 0; entry < table.size(); ++entry) {
      const Address key = builtins_.keyOf(table, entry);
      found_.attributes.push_back(names_.contains(key) ? labelOfAttribute(key, builtins_, labels_)
                                                       : Label::element());
    }
  }

  // To its built-in base: slots, a dict, and a list of weak references.
  bool addsOnlyKnownWords() const {
    const uint64_t baseBytes = builtins_.member(class_.builtin, offset::kBasicSize).value;
    const auto isAdded = [&](uint64_t offset) {
      return offset >= baseBytes && offset < class_.basicSize;
    };
    const uint64_t words =
        std::ranges::count_if(found_.fields, isAdded, &ClassFields::Field::offset) +
        (found_.dictOffset < 0 || isAdded(found_.dictOffset) ? 1 : 0) +
        (isAdded(builtins_.member(class_.address, offset::kWeakListOffset).value) ? 1 : 0);
    return class_.basicSize == baseBytes + words * kWord;
  }

  const Class& class_;
  Builtins& builtins_;
  const Layout& layout_;
  const SourceNames& names_;
  LabelTable& labels_;
  ClassFields found_;
};

}  // namespace

ClassFields findFields(const Class& ofClass, Builtins& builtins, const SourceNames& names,
                       LabelTable& labels) {
  return FieldFinder(ofClass, builtins, names, labels).find();
}

Label labelOfAttribute(Address key, Builtins& builtins, LabelTable& labels) {
  std::string name = builtins.identifierOf(key);
  return name.empty() ? Label::element() : labels.field(std::move(name));
}

}  // namespace memwalk::python

#include "languages/dwarf/flatten.hpp"

#include "debuginfo/dwarf/type_names.hpp"

namespace memwalk::dwarf {
namespace {

using MemberKind = DataType::Kind;

bool isFlexible(const DataType& type) {
  return type.kind == MemberKind::Array && type.count.value_or(0) <= 1 &&
         type.language != SourceLanguage::Rust && type.target->bytes != 0;
}

class Flattener {
 public:
  Flattener(Layout& layout, Layouts& layouts) : layout_(layout), layouts_(layouts) {}

  void run() {
    for (const Layout::Part& part : layout_.parts) {
      add(*part.type,
          {.offset = part.offset, .steps = part.steps, .isLast = &part == &layout_.parts.back()});
    }
  }

 private:
  struct Place {
    uint64_t offset = 0;
    std::vector<Route> steps;
    Site site = 0;
    const DataType* owner = nullptr;  // the struct that it is a member of
    uint64_t ownerOffset = 0;
    Pointer pointer;  // what the wrappers around it say of a pointer here
    bool isLast = false;
    bool isInitialised = false;  // whatever MaybeUninit says
  };

  // Damaged DWARF can nest structs so that their members multiply without limit.
  static constexpr size_t kMostMembers = 100'000;

  void add(const DataType& type, Place place) {
    if (++members_ > kMostMembers) return;
    if (place.isLast && place.owner != nullptr && isFlexible(type)) {
      layout_.flexibleMember = slotAt(place);
      layout_.flexibleElement = &*type.target;
      layout_.flexibleIsOfOne = type.count == 1;
    } else if (const Container* container = layouts_.containerOf(type)) {
      layout_.slots.emplace_back(slotAt(place)).container = container;
    } else if (type.kind == MemberKind::Pointer) {
      addPointer(type, std::move(place));
    } else if (type.kind == MemberKind::Struct) {
      addStruct(type, std::move(place));
    } else if (type.kind == MemberKind::Union) {
      addUnion(type, std::move(place));
    } else if (type.kind != MemberKind::Array && type.kind != MemberKind::Unknown) {
      addScalar(type, place);
    }
  }

  static Slot slotAt(const Place& place) { return {place.offset, place.steps, place.site}; }

  void addSlot(const Place& place, Pointer pointer) {
    layout_.slots.emplace_back(slotAt(place)).pointer =
        std::make_shared<Pointer>(std::move(pointer));
  }

  void addScalar(const DataType& type, const Place& place) {
    if (type.name.ends_with("intptr_t")) return addSlot(place, {.role = PointerRole::Vague});
    if (type.kind == MemberKind::Bool)
      layout_.checks.push_back({place.offset, Layout::Check::Kind::Bool});
    if (place.offset % layouts_.wordBytes() == 0)
      layout_.checks.push_back({place.offset, Layout::Check::Kind::NoPointer});
  }

  void addPointer(const DataType& type, Place place) {
    Pointer& pointer = place.pointer;
    pointer.type = &type;
    if (type.name.starts_with("alloc::boxed::Box<")) pointer.role = PointerRole::Owning;
    // The nodes of a library's list are its elements.
    if (place.steps.empty() && type.language == SourceLanguage::Rust &&
        &*type.target == layout_.type())
      place.steps.push_back({Label::element()});
    constexpr size_t kMostNeighbours = 16;
    const auto distance = [](const IntegerField& each) { return std::abs(each.offset); };
    if (place.owner != nullptr && place.owner->kind == MemberKind::Struct) {
      for (const DataType::Member& member : place.owner->members) {
        if (member.type->kind == MemberKind::Signed || member.type->kind == MemberKind::Unsigned)
          pointer.neighbours.push_back(integerFieldOf(member, place.offset - place.ownerOffset));
      }
    }
    std::ranges::stable_sort(pointer.neighbours, {}, distance);
    pointer.neighbours.resize(std::min(pointer.neighbours.size(), kMostNeighbours));
    addSlot(place, std::move(pointer));
  }

  static void noteWrapper(const DataType& type, Place& place) {
    const std::string_view name = templateNameOf(type);
    if (name == "unique_ptr") {
      place.pointer = {.role = PointerRole::Owning,
                       .isArray = type.name.find("[], std::") != std::string::npos};
    } else if (name == "Arc" || name == "Rc") {
      place.pointer = {.role = PointerRole::Owning, .isCounted = true};
    } else if (name == "weak_ptr" || name == "Weak" || name.ends_with("iterator") ||
               name == "__wrap_iter" || name.ends_with("string_view") || name == "span") {
      place.pointer = {.role = PointerRole::Vague};
    } else if (name == "OnceLock" || name == "Lazy" || name == "Storage") {
      place.isInitialised = true;
    }
  }

  Place placeOf(const DataType& owner, const DataType::Member& member, Place place) {
    place.owner = &owner;
    place.ownerOffset = place.offset;
    place.offset += member.offset;
    place.isLast = place.isLast && &member == &owner.members.back();
    const std::string name = nameInPath(owner, member);
    // The members of <sys/queue.h> have names such as tqh_first, tqh_last and tqe_prev.
    const bool leadsToElements = isLink(owner) || name.ends_with("h_first");
    if (name.ends_with("qh_last") || name.ends_with("qe_prev"))
      place.pointer.role = PointerRole::Vague;
    if (name.empty() && !leadsToElements) return place;
    const Label label = leadsToElements ? Label::element() : layouts_.labels().field(name);
    place.steps.push_back({label, layouts_.nameOf(*member.type)});
    place.site = layouts_.routes().below(place.site, label);
    return place;
  }

  void addStruct(const DataType& type, Place place) {
    // A Rust reference to a slice or a trait object borrows it.
    const bool isWideReference = type.name.starts_with('&') || type.name.starts_with('*');
    if (isWideReference) {
      place.pointer = {.role = PointerRole::Vague};
    } else if (isWrapper(type)) {
      noteWrapper(type, place);
    } else if (!type.name.empty() && !type.name.starts_with('(') && !isLink(type)) {
      place.pointer = {};
      place.site = layouts_.routes().siteNamed(shortName(type.name, type.language));
    }
    const size_t firstSlot = layout_.slots.size();
    for (const DataType::Member& member : type.members) {
      const bool isPlain = !member.type->isAggregate() && member.type->kind != MemberKind::Array &&
                           member.type->kind != MemberKind::Pointer &&
                           !member.type->name.ends_with("intptr_t");
      if (member.bits != 0 || member.name.starts_with("_vptr")) continue;
      // Most members are such, and need no name.
      add(*member.type,
          isPlain ? Place{place.offset + member.offset} : placeOf(type, member, place));
    }
    for (const HintTable::MemberHint& hint : layouts_.hints().membersOf(type))
      addHinted(hint, type, place, firstSlot);
  }

  void addHinted(const HintTable::MemberHint& hint, const DataType& type, Place place,
                 size_t firstSlot) {
    const uint64_t offset = place.offset + hint.offset;
    layout_.slots.erase(std::remove_if(layout_.slots.begin() + static_cast<ptrdiff_t>(firstSlot),
                                       layout_.slots.end(),
                                       [&](const Slot& slot) { return slot.offset == offset; }),
                        layout_.slots.end());
    std::erase_if(layout_.checks, [&](const Layout::Check& each) { return each.offset == offset; });
    const DataType* owner = &type;
    for (const std::string& name : hint.members) {
      const std::optional<DataType::Member> member = owner->find(name);
      if (!member) return;
      place = placeOf(*owner, *member, std::move(place));
      owner = member->type;
    }
    addSlot(place, {.type = owner, .choices = hint.choices});
  }

  void addUnion(const DataType& type, Place place) {
    if (type.language == SourceLanguage::Rust) return addRustUnion(type, std::move(place));
    // A word has a type only if all the pointers that can be there agree.
    std::map<uint64_t, std::vector<Slot>> byOffset;
    for (const DataType::Member& member : type.members) {
      Layout one;
      Flattener inner(one, layouts_);
      inner.members_ = members_;
      Place own = placeOf(type, member, place);
      own.isLast = false;
      inner.add(*member.type, std::move(own));
      members_ = inner.members_;
      for (Slot& slot : one.slots) byOffset[slot.offset].push_back(std::move(slot));
    }
    for (const auto& [offset, slots] : byOffset) {
      const Slot& first = slots.front();
      const auto targetOf = [](const Slot& slot) {
        return slot.pointer && slot.pointer->type != nullptr ? &*slot.pointer->type->target
                                                             : nullptr;
      };
      const bool areAlike = std::ranges::all_of(slots, [&](const Slot& slot) {
        return targetOf(slot) != nullptr && targetOf(slot) == targetOf(first);
      });
      Pointer pointer = areAlike ? *first.pointer : Pointer{.role = PointerRole::Vague};
      pointer.isCertain = false;
      if (slots.size() == 1 && areAlike) {
        addSlot({offset, first.steps, first.site}, std::move(pointer));
      } else if (!place.steps.empty()) {
        addSlot({offset, place.steps, place.site}, std::move(pointer));
      }
    }
  }

  // MaybeUninit, and the cell of a LazyLock.
  void addRustUnion(const DataType& type, Place place) {
    const auto value = std::ranges::find(type.members, "value", &DataType::Member::name);
    if (!type.isOfLibrary() || value == type.members.end()) return;
    if (place.isInitialised) {
      place.isInitialised = false;
      return add(*value->type, std::move(place));
    }
    if (const Container* container = layouts_.doubtfulOf(*value->type))
      layout_.slots.emplace_back(slotAt(place)).container = container;
  }

  Layout& layout_;
  Layouts& layouts_;
  size_t members_ = 0;
};

}  // namespace

bool isWrapper(const DataType& type) {
  constexpr std::array<std::string_view, 8> kScopes = {
      "boost::",           "lock_api::", "once_cell::",    "lazy_static::",
      "crossbeam_utils::", "tokio::",    "futures_util::", "futures_channel::"};
  return type.isOfLibrary() || std::ranges::any_of(kScopes, [&](std::string_view scope) {
           return type.name.starts_with(scope);
         });
}

std::string nameInPath(const DataType& owner, const DataType::Member& member) {
  const std::string_view name = member.name;
  if (owner.name.starts_with('&') || owner.name.starts_with('*')) return "";
  if (isWrapper(owner)) return name == "first" || name == "second" ? std::string(name) : "";
  if (owner.language == SourceLanguage::C || !name.starts_with("__")) return std::string(name);
  // A Rust tuple's field, or what a lambda has captured.
  const bool isNewtype = name == "__0" && owner.members.size() == 1;
  return isNewtype ? "" : std::string(name.substr(2));
}

void flatten(Layout& layout, Layouts& layouts) { Flattener(layout, layouts).run(); }

}  // namespace memwalk::dwarf

#include "languages/dwarf/embedded_containers.hpp"

#include "languages/dwarf/walker.hpp"

namespace memwalk::dwarf {
namespace {

class EmbeddedArray final : public Container {
 public:
  EmbeddedArray(const Layout& element, uint64_t count) : element_(element), count_(count) {}

  // Nothing says how many of its elements are in use.
  void visit(const Object& object, Walker& walker) const override {
    walker.visitUncounted(object, element_, count_);
  }
  void check(const Object& object, ShapeCheck& check) const override {
    check.addObject(object, element_);
  }
  Summary summarise(const Object& /*object*/) const override { return {}; }

 private:
  const Layout& element_;
  uint64_t count_;
};

class TaggedUnion final : public Container {
 public:
  struct Case {
    std::optional<uint64_t> tag;
    std::string_view name;
    const Layout* layout;
  };

  TaggedUnion(IntegerField tag, std::vector<Case> cases) : tag_(tag), cases_(std::move(cases)) {}

  void visit(const Object& object, Walker& walker) const override {
    const Case* const current = caseOf(object);
    if (current == nullptr) return;
    Object value = object;
    if (current->layout->name != 0) value.route.type = current->layout->name;
    walker.visitMembers(value, *current->layout);
  }
  void check(const Object& object, ShapeCheck& check) const override {
    const Case* const current = caseOf(object);
    current != nullptr ? check.addObject(object, *current->layout) : check.addMismatch();
  }
  Summary summarise(const Object& object) const override {
    const Case* const current = caseOf(object);
    return current != nullptr ? Summary{.contents = current->layout, .caseName = current->name}
                              : Summary();
  }
  // Such as Option<Box<T>>.
  bool isPointer() const override {
    return std::ranges::all_of(cases_, [](const Case& each) {
      const std::vector<Slot>& slots = each.layout->slots;
      return slots.empty() || (slots.size() == 1 && slots.front().steps.empty() &&
                               (slots.front().pointer || slots.front().container->isPointer()));
    });
  }

 private:
  const Case* caseOf(const Object& object) const {
    const uint64_t value = tag_.read(object);
    const Case* otherwise = nullptr;
    for (const Case& each : cases_) {
      if (!each.tag) otherwise = &each;
      if (each.tag && (*each.tag & tag_.mask()) == value) return &each;
    }
    return otherwise;
  }

  IntegerField tag_;
  std::vector<Case> cases_;
};

class VirtualBases final : public Container {
 public:
  VirtualBases(const DataType& derived, Layouts& layouts) : type_(derived), layouts_(layouts) {}

  void visit(const Object& object, Walker& walker) const override {
    std::vector<const DataType*> visited;
    visitBasesOf(type_, 0, object, walker, visited);
  }
  void check(const Object& /*object*/, ShapeCheck& /*check*/) const override {}
  Summary summarise(const Object& /*object*/) const override { return {}; }

  static bool hasAny(const DataType& derived) {
    return !derived.virtualBases.empty() ||
           (!derived.members.empty() && derived.members.front().name.empty() &&
            hasAny(*derived.members.front().type));
  }

 private:
  void visitBasesOf(const DataType& derived, uint64_t offset, const Object& whole, Walker& walker,
                    std::vector<const DataType*>& visited) const {
    constexpr size_t kMostBases = 32;
    if (!derived.members.empty() && derived.members.front().name.empty())
      visitBasesOf(*derived.members.front().type, offset + derived.members.front().offset, whole,
                   walker, visited);
    for (const auto& [slot, base] : derived.virtualBases) {
      const uint64_t place = offset + walker.image().word(whole.pointer(offset) - slot);
      if (visited.size() == kMostBases || std::ranges::count(visited, &*base) != 0 ||
          place <= offset || place >= type_.bytes)
        continue;
      visited.push_back(&*base);
      for (const Slot& each : layouts_.of(*base).slots) {
        if (dynamic_cast<const VirtualBases*>(each.container) == nullptr)
          walker.visitSlot(whole.at(place), each);
      }
      visitBasesOf(*base, place, whole, walker, visited);
    }
  }

  const DataType& type_;
  Layouts& layouts_;
};

class Doubtful final : public Container {
 public:
  explicit Doubtful(const Layout& layout) : layout_(layout) {}

  void visit(const Object& object, Walker& walker) const override {
    Object value = object;
    value.source.certainty = std::min(value.source.certainty, Certainty::Doubtful);
    walker.visitMembers(value, layout_);
  }
  void check(const Object& /*object*/, ShapeCheck& /*check*/) const override {}
  Summary summarise(const Object& /*object*/) const override { return {}; }

 private:
  const Layout& layout_;
};

}  // namespace

std::unique_ptr<Container> makeEmbeddedArray(const DataType& array, Layouts& layouts) {
  if (array.target->bytes == 0 || array.count.value_or(0) == 0) return nullptr;
  const Layout& element = layouts.arrayOf(*array.target);
  return element.slots.empty() ? nullptr : std::make_unique<EmbeddedArray>(element, *array.count);
}

std::unique_ptr<Container> makeTaggedUnion(IntegerField tag, std::vector<TaggedCase> cases,
                                           Layouts& layouts) {
  std::vector<TaggedUnion::Case> flattened;
  bool hasPointers = false;
  for (TaggedCase& each : cases) {
    // An Option<T> is a T, as far as a path goes.
    const bool isWrapper = each.parts.size() == 1 && each.parts.front().steps.empty();
    const Type name =
        isWrapper ? layouts.types()[layouts.nameOf(*each.parts.front().type)] : Type();
    flattened.push_back({each.tag, each.name, &layouts.compose(name, std::move(each.parts), 0)});
    hasPointers = hasPointers || !flattened.back().layout->slots.empty();
  }
  return hasPointers ? std::make_unique<TaggedUnion>(tag, std::move(flattened)) : nullptr;
}

std::unique_ptr<Container> makeVirtualBases(const DataType& type, Layouts& layouts) {
  return VirtualBases::hasAny(type) ? std::make_unique<VirtualBases>(type, layouts) : nullptr;
}

std::unique_ptr<Container> makeDoubtful(const Layout& layout) {
  return std::make_unique<Doubtful>(layout);
}

}  // namespace memwalk::dwarf

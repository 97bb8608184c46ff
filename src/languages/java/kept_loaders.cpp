#include "languages/java/kept_loaders.hpp"

#include <set>

#include "base/error.hpp"
#include "base/units.hpp"
#include "languages/java/java_roots.hpp"
#include "languages/java/jdk_classes.hpp"

namespace memwalk::java {
namespace {

using hotspot::Class;

constexpr size_t kFewestCopies = 4;

class LoaderSearch {
 public:
  explicit LoaderSearch(const JavaHeap& heap) : heap_(heap) {
    for (const Class& type : heap.classes.all()) loaderOf_.push_back(readLoader(type));
  }

  std::optional<ModelFinding> run() {
    findSuspects();
    if (suspects_.size() < kFewestCopies) return std::nullopt;
    for (const Class& type : heap_.classes.all()) {
      if (!suspects_.contains(loaderOf_[type.number])) addStaticFields(heap_, type, roots_);
    }
    addThreadObjects(heap_, roots_);
    isVisited_.resize(heap_.index.size());
    isFollowed_.resize(heap_.classes.slotCount());
    for (size_t root = 0; root < roots_.size(); ++root) reach(roots_[root].value, root);
    while (!outside_.empty()) expand(outside_);
    // What is left to reach, only the loaders keep.
    uint64_t bytes = 0;
    while (!inside_.empty() || !outside_.empty())
      bytes += expand(inside_.empty() ? outside_ : inside_);
    return describe(bytes);
  }

 private:
  struct Visit {
    Block object;
    size_t root;
  };

  struct Suspect {
    std::vector<const Class*> classes;
    std::optional<size_t> root;  // that keeps it
  };

  Address readLoader(const Class& type) const {
    const Class* mirrors = type.mirror ? heap_.classes.classOf(type.mirror) : nullptr;
    const auto offset = mirrors != nullptr ? mirrors->offsetOf("classLoader") : std::nullopt;
    return offset ? heap_.vm.referenceAt(type.mirror + *offset) : Address();
  }

  void findSuspects() {
    std::map<std::string_view, std::set<Address>> loadersByName;
    for (const Class& type : heap_.classes.all()) {
      if (loaderOf_[type.number] && !type.isArray())
        loadersByName[type.name].insert(loaderOf_[type.number]);
    }
    const auto most = std::ranges::max_element(loadersByName, {},
                                               [](const auto& each) { return each.second.size(); });
    if (most == loadersByName.end()) return;
    repeated_ = most->first;
    for (const Class& type : heap_.classes.all()) {
      if (most->second.contains(loaderOf_[type.number]))
        suspects_[loaderOf_[type.number]].classes.push_back(&type);
    }
  }

  // A loader is kept by a reference to itself, to one of its classes, or to an object of one.
  Suspect* suspectKeptBy(Address object, const Class& type) {
    const Class* meant =
        type.shape == Class::Shape::Mirror ? heap_.classes.mirroredBy(object) : &type;
    auto found = suspects_.find(object);
    if (found == suspects_.end() && meant != nullptr)
      found = suspects_.find(loaderOf_[meant->number]);
    return found == suspects_.end() ? nullptr : &found->second;
  }

  void reach(Address address, size_t root) {
    const std::optional<Block> object = heap_.objectAt(address);
    const Class* type = object ? heap_.classOf(*object) : nullptr;
    if (!object || type == nullptr || isVisited_[object->number]) return;
    isVisited_[object->number] = true;
    Suspect* suspect = suspectKeptBy(address, *type);
    if (suspect != nullptr && !suspect->root) suspect->root = root;
    (suspect != nullptr ? inside_ : outside_).push_back({*object, root});
  }

  bool isFollowed(const hotspot::Slot& slot) {
    std::optional<bool>& known = isFollowed_[slot.number];
    if (!known) known = !isIncidental(slot);
    return *known;
  }

  // Takes the first of `queue`, and returns its size.
  uint64_t expand(std::deque<Visit>& queue) {
    const Visit visit = queue.front();
    queue.pop_front();
    const Class& type = *heap_.classOf(visit.object);
    heap_.classes.forEachSlot(
        type, visit.object.range, [&](Address at, SlotMap::Kind kind, const hotspot::Slot* slot) {
          if (kind == SlotMap::kReference && (slot == nullptr || isFollowed(*slot)))
            reach(heap_.vm.referenceAt(at), visit.root);
        });
    if (const auto loader = suspects_.find(loaderOf_[type.number]); loader != suspects_.end())
      reach(loader->first, visit.root);
    return visit.object.bytes;
  }

  std::optional<ModelFinding> describe(uint64_t bytes) const {
    std::map<std::string, uint64_t> byHolder;
    uint64_t loaders = 0;
    uint64_t classes = 0;
    std::string_view loaderType;
    for (const auto& [loader, suspect] : suspects_) {
      const Class* type = heap_.classes.classOf(loader);
      if (!suspect.root || type == nullptr) continue;
      ++loaders;
      ++byHolder[roots_[*suspect.root].name.text()];
      classes += suspect.classes.size();
      loaderType = type->name;
    }
    if (loaders < kFewestCopies) return std::nullopt;
    const auto most =
        std::ranges::max_element(byHolder, {}, [](const auto& each) { return each.second; });
    const std::string text = fmt::format(
        "{} ({}) are kept alive by {}{}, each with its own copy of {}. They keep {} classes loaded",
        counted(loaders, "class loader"), loaderType, most->first,
        byHolder.size() > 1 ? " and others" : "", repeated_, formatCount(classes));
    return ModelFinding{
        .finding = "class-loaders",
        .bytes = bytes,
        .describe =
            [text](uint64_t kept) {
              return fmt::format("{}, and {} of objects.", text, formatBytes(kept));
            },
        .remedies = {"If these are left over from reloading, remove their objects from there when "
                     "the old code is stopped. One listener, cache entry, thread or ThreadLocal "
                     "keeps all of a loader's classes and their static fields."},
        .mattersAtAnySize = true};
  }

  const JavaHeap& heap_;
  std::vector<Address> loaderOf_;  // by class
  std::string_view repeated_;
  std::map<Address, Suspect> suspects_;
  std::vector<NamedVariable> roots_;
  std::vector<bool> isVisited_;
  std::vector<std::optional<bool>> isFollowed_;  // by slot
  std::deque<Visit> outside_;
  std::deque<Visit> inside_;  // the objects that keep a suspect
};

}  // namespace

std::optional<ModelFinding> findKeptLoaders(const JavaHeap& heap) {
  return LoaderSearch(heap).run();
}

}  // namespace memwalk::java

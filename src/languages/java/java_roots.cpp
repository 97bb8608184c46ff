#include "languages/java/java_roots.hpp"

#include "heap/hotspot/java_threads.hpp"
#include "languages/java/jdk_classes.hpp"

namespace memwalk::java {
namespace {

bool isOfJdk(const hotspot::Class& type) {
  return type.name.starts_with("java.") || type.name.starts_with("jdk.") ||
         type.name.starts_with("sun.") || type.name.starts_with("com.sun.");
}

}  // namespace

void addStaticFields(const JavaHeap& heap, const hotspot::Class& type,
                     std::vector<NamedVariable>& roots) {
  if (!type.mirror) return;
  for (const hotspot::Slot& slot : type.staticSlots) {
    const Address place = type.mirror + slot.offset;
    const bool isReference = slot.kind == SlotMap::kReference;
    const Address value = isReference ? heap.vm.referenceAt(place) : heap.vm.image().pointer(place);
    if (!value || isIncidental(slot) || (!isReference && heap.vm.reserved().contains(value)))
      continue;
    roots.push_back({.name = {Step::Kind::Global, slot.field->name, type.name},
                     .value = value,
                     .family = "other static fields"});
  }
}

void addThreadObjects(const JavaHeap& heap, std::vector<NamedVariable>& roots) {
  for (const hotspot::JavaThread& thread : findJavaThreads(heap.vm))
    roots.push_back({{Step::Kind::Other, "Java threads"}, thread.object, Label::element()});
}

std::vector<NamedVariable> findJavaRoots(const JavaHeap& heap) {
  std::vector<NamedVariable> roots;
  // Of two fields that lead to one object, the program's names it.
  for (const bool ofJdk : {false, true}) {
    for (const hotspot::Class& type : heap.classes.all()) {
      if (isOfJdk(type) == ofJdk) addStaticFields(heap, type, roots);
    }
  }
  addThreadObjects(heap, roots);
  for (const hotspot::Class& type : heap.classes.all())
    roots.push_back({{Step::Kind::Other, "loaded classes"}, type.mirror, Label::element()});
  for (const hotspot::JavaThread& thread : findJavaThreads(heap.vm)) {
    const Step stack{.kind = Step::Kind::Stack, .number = static_cast<uint64_t>(thread.id)};
    for (const Address address : findAddressesInFrames(heap.vm, thread)) {
      if (heap.objectAt(address))
        roots.push_back({.name = stack, .value = address, .isOfThread = true});
    }
  }
  return roots;
}

}  // namespace memwalk::java

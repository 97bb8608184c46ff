#include "languages/java/jdk_classes.hpp"

#include <array>

namespace memwalk::java {
namespace {

struct Member {
  std::string_view owner;
  std::string_view field;
};

constexpr auto kStorage = std::to_array<Member>({
    {"java.lang.AbstractStringBuilder", "value"},
    {"java.lang.String", "value"},
    {"java.lang.ThreadLocal$ThreadLocalMap", "table"},
    {"java.util.ArrayDeque", "elements"},
    {"java.util.ArrayList", "elementData"},
    {"java.util.Arrays$ArrayList", "a"},
    {"java.util.EnumMap", "vals"},
    {"java.util.HashMap", "table"},
    {"java.util.HashSet", "map"},
    {"java.util.Hashtable", "table"},
    {"java.util.IdentityHashMap", "table"},
    {"java.util.ImmutableCollections$ListN", "elements"},
    {"java.util.ImmutableCollections$MapN", "table"},
    {"java.util.ImmutableCollections$SetN", "elements"},
    {"java.util.PriorityQueue", "queue"},
    {"java.util.TreeSet", "m"},
    {"java.util.Vector", "elementData"},
    {"java.util.WeakHashMap", "table"},
    {"java.util.Collections$SetFromMap", "m"},
    {"java.util.Collections$SynchronizedCollection", "c"},
    {"java.util.Collections$SynchronizedMap", "m"},
    {"java.util.Collections$UnmodifiableCollection", "c"},
    {"java.util.Collections$UnmodifiableMap", "m"},
    {"java.util.concurrent.ArrayBlockingQueue", "items"},
    {"java.util.concurrent.ConcurrentHashMap", "nextTable"},
    {"java.util.concurrent.ConcurrentHashMap", "table"},
    {"java.util.concurrent.ConcurrentHashMap$CollectionView", "map"},
    {"java.util.concurrent.CopyOnWriteArrayList", "array"},
    {"java.util.concurrent.PriorityBlockingQueue", "queue"},
    {"java.util.concurrent.ScheduledThreadPoolExecutor$DelayedWorkQueue", "queue"},
    {"java.util.concurrent.atomic.AtomicReferenceArray", "array"},
});

// With their subclasses.
constexpr auto kNodes = std::to_array<std::string_view>({
    "java.lang.ThreadLocal$ThreadLocalMap$Entry",
    "java.util.HashMap$Node",
    "java.util.Hashtable$Entry",
    "java.util.LinkedList$Node",
    "java.util.TreeMap$Entry",
    "java.util.WeakHashMap$Entry",
    "java.util.concurrent.ConcurrentHashMap$Node",
    "java.util.concurrent.ConcurrentLinkedDeque$Node",
    "java.util.concurrent.ConcurrentLinkedQueue$Node",
    "java.util.concurrent.ConcurrentSkipListMap$Index",
    "java.util.concurrent.ConcurrentSkipListMap$Node",
    "java.util.concurrent.LinkedBlockingDeque$Node",
    "java.util.concurrent.LinkedBlockingQueue$Node",
});

constexpr auto kIncidental = std::to_array<Member>({
    {"java.lang.Thread", "eetop"},
    {"java.lang.ref.Finalizer", "next"},
    {"java.lang.ref.Finalizer", "prev"},
    {"java.lang.ref.Finalizer", "unfinalized"},
    {"java.lang.ref.Reference", "referent"},
    {"jdk.internal.ref.Cleaner", "first"},
    {"jdk.internal.ref.Cleaner", "next"},
    {"jdk.internal.ref.Cleaner", "prev"},
    {"jdk.internal.ref.CleanerImpl$CleanableList", "head"},
    {"jdk.internal.ref.PhantomCleanable", "next"},
    {"jdk.internal.ref.PhantomCleanable", "node"},
    {"jdk.internal.ref.PhantomCleanable", "prev"},
    {"sun.misc.Cleaner", "first"},
    {"sun.misc.Cleaner", "next"},
    {"sun.misc.Cleaner", "prev"},
});

bool isAmong(std::span<const Member> members, const hotspot::Slot& slot) {
  return std::ranges::any_of(members, [&](const Member& member) {
    return member.owner == slot.owner->name && member.field == slot.field->name;
  });
}

bool isNode(const hotspot::Class& type) {
  return type.name.starts_with("java.") &&
         std::ranges::any_of(kNodes, [&](std::string_view node) { return type.extends(node); });
}

}  // namespace

Type typeOf(const hotspot::Class& type) {
  // Two of the JDK's objects of one class are seldom related, but a list of the program's is.
  const bool isGeneral = type.name.starts_with("java.util.") || type.name == "java.lang.String";
  return {.kind = type.isArray() ? Type::Kind::Array
                  : isNode(type) ? Type::Kind::Internal
                  : isGeneral    ? Type::Kind::Builtin
                                 : Type::Kind::Class,
          .name = type.name,
          .isDeclared = true};
}

Label labelOf(const hotspot::Slot& slot, LabelTable& labels) {
  const std::string& name = slot.field->name;
  if (isAmong(kStorage, slot)) return Label::part();
  if (isNode(*slot.owner)) {
    if (name == "key") return Label::key();
    if (name == "value" || name == "val" || name == "item") return Label::element();
  }
  return labels.field(name);
}

bool isIncidental(const hotspot::Slot& slot) {
  return (slot.field->isInjected && slot.kind == SlotMap::kNative) || isAmong(kIncidental, slot);
}

}  // namespace memwalk::java

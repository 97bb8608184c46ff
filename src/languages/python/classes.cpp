#include "languages/python/classes.hpp"

#include "heap/object_model.hpp"
#include "languages/names.hpp"

namespace memwalk::python {
namespace {

// Some have had several names.
constexpr auto kBuiltins = std::to_array<std::pair<std::string_view, Base>>({
    {"object", Base::Object},
    {"int", Base::Leaf},
    {"float", Base::Leaf},
    {"complex", Base::Leaf},
    {"bytes", Base::Leaf},
    {"str", Base::Str},
    {"tuple", Base::Tuple},
    {"list", Base::List},
    {"dict", Base::Dict},
    {"frozendict", Base::Dict},
    {"set", Base::Set},
    {"frozenset", Base::Set},
    {"collections.deque", Base::Deque},
    {"module", Base::Module},
    {"type", Base::Type},
    {"function", Base::Function},
    {"builtin_function_or_method", Base::BuiltinFunction},
    {"code", Base::Code},
    {"cell", Base::Cell},
    {"frame", Base::Frame},
    {"generator", Base::Generator},
    {"coroutine", Base::Generator},
    {"async_generator", Base::Generator},
    {"BaseException", Base::Exception},
    {"traceback", Base::Traceback},
    {"weakref", Base::WeakReference},
    {"weakproxy", Base::WeakReference},
    {"weakcallableproxy", Base::WeakReference},
    {"weakref.ReferenceType", Base::WeakReference},
    {"weakref.ProxyType", Base::WeakReference},
    {"weakref.CallableProxyType", Base::WeakReference},
    {"mappingproxy", Base::Wrapper},
    {"dict_keys", Base::Wrapper},
    {"dict_values", Base::Wrapper},
    {"dict_items", Base::Wrapper},
    {"TaskWakeupMethWrapper", Base::Wrapper},
    {"TaskStepMethWrapper", Base::Wrapper},
    {"_asyncio.TaskStepMethWrapper", Base::Wrapper},
    {"_asyncio.FutureIter", Base::Wrapper},
    {"functools._lru_cache_wrapper", Base::LruCache},
    {"functools._lru_list_elem", Base::LruEntry},
    {"_thread._local", Base::ThreadLocal},
    {"Context", Base::Context},
    {"_contextvars.Context", Base::Context},
    {"ContextVar", Base::ContextVariable},
    {"_contextvars.ContextVar", Base::ContextVariable},
    {"hamt", Base::HashTrie},
    {"hamt_bitmap_node", Base::HashTrie},
    {"hamt_array_node", Base::HashTrie},
    {"hamt_collision_node", Base::HashTrie},
    {"_asyncio.Future", Base::Future},
});

// A class statement makes a heap type with no module in its name. One may well be called Context.
bool isWrittenInPython(const Class& each) {
  return (each.flags & Class::kHeapType) != 0 && each.name.find('.') == std::string::npos;
}

}  // namespace

Type Class::type() const {
  if (base == Base::LruEntry || base == Base::HashTrie || base == Base::Cell)
    return {Type::Kind::Internal, name};
  if (base == Base::Traceback) return {Type::Kind::LinkedNode, name};
  return {isWrittenInPython(*this) && base != Base::Type ? Type::Kind::Class : Type::Kind::Builtin,
          name};
}

ClassFinder::ClassFinder(const Image& image, const std::optional<Layout>& layout)
    : image_(image),
      layout_(layout),
      shift_(layout ? layout->shift : 0),
      typeOffset_(image.wordBytes() + shift_) {}

// All members of a type up to its base are as wide as a pointer.
Address ClassFinder::member(Address type, uint64_t offset) const {
  return image_.pointer(type + shift_ + offset / kWord * image_.wordBytes());
}

bool ClassFinder::isClass(Address type) const {
  constexpr uint64_t kIsMetaclass = uint64_t{1} << 31;
  if (!type.isAligned(image_.wordBytes()) || image_.extentAt(type) == nullptr) return false;
  // The class of a class is `type`, after a metaclass or two. So is that of any object, a step
  // later.
  const Address metaclass = member(type, offset::kType);
  const Address top = member(member(metaclass, offset::kType), offset::kType);
  return top && member(top, offset::kType) == top &&
         (member(metaclass, offset::kTypeFlags).value & kIsMetaclass) != 0 &&
         nameAt(image_, member(top, offset::kTypeName)) == "type";
}

const Class* ClassFinder::lookUp(Address type) {
  constexpr int kMostAncestors = 100;
  if (const auto known = known_.find(type.value); known != known_.end()) return &known->second;
  if (!isClass(type)) return nullptr;
  const auto read = [&](Address at) {
    return Class{at, nameAt(image_, member(at, offset::kTypeName)),
                 member(at, offset::kTypeFlags).value, member(at, offset::kBasicSize).value};
  };
  Class found = read(type);
  if (found.name.empty()) return nullptr;

  const bool hasGcLinks = (found.flags & Class::kCollected) != 0 && shift_ == 0;
  const bool hasPreHeader = (!layout_ || layout_->isAtLeast(11)) &&
                            (found.flags & (Class::kManagedDict | Class::kManagedWeakList)) != 0;
  found.headerBytes =
      static_cast<uint8_t>(((hasGcLinks ? 2 : 0) + (hasPreHeader ? 2 : 0)) * image_.wordBytes());
  Address ancestor = type;
  for (int count = 0; ancestor && !found.builtin && count < kMostAncestors;
       ++count, ancestor = member(ancestor, offset::kBase)) {
    const Class each = read(ancestor);
    const auto* builtin =
        std::ranges::find(kBuiltins, each.name, &decltype(kBuiltins)::value_type::first);
    if (builtin != kBuiltins.end() && !isWrittenInPython(each))
      std::tie(found.base, found.builtin) = std::pair(builtin->second, ancestor);
  }
  found.number = static_cast<uint32_t>(known_.size());
  return &known_.emplace(type.value, std::move(found)).first->second;
}

// 0 if the word is no count: in a dead object it may be a link, and in an array it is an item.
int32_t ClassFinder::countOf(Bytes object) const {
  constexpr uint64_t kImmortal = uint64_t{1} << 31;
  constexpr uint64_t kLargestUsual = 1 << 20;
  if (shift_ != 0) {
    constexpr uint64_t kIsDeferred = 1 << 6;  // the interpreter's own references are not counted
    if ((field(object, 11, 1) & kIsDeferred) != 0 &&
        (field(object, 12, 4) | field(object, 16, 8) >> 2) != 0)
      return Objects::kUncounted;
    const uint64_t local = field(object, 12, 4);
    const int64_t count =
        static_cast<int64_t>(local) + (static_cast<int64_t>(field(object, 16, 8)) >> 2);
    return static_cast<int32_t>(std::clamp<int64_t>(count, 0, Objects::kUncounted));
  }
  // From 3.14 the top two bytes are flags.
  const uint64_t word = loadWord(object.data(), image_.wordBytes());
  const uint64_t count = !layout_ || layout_->isAtLeast(14) ? word << 16 >> 16 : word;
  if (count <= kLargestUsual) return static_cast<int32_t>(count);
  if (count > UINT32_MAX || (count < kImmortal && image_.extentAt({count}) != nullptr)) return 0;
  return static_cast<int32_t>(std::min<uint64_t>(count, Objects::kUncounted));
}

std::optional<Object> ClassFinder::objectIn(const Block& block) {
  const unsigned word = image_.wordBytes();
  const Bytes bytes = image_.view(block.range);
  for (uint64_t header = 0; header <= 4 * word && header + typeOffset_ + word <= bytes.size();
       header += 2 * word) {
    const int32_t count = countOf(bytes.subspan(header));
    const Class* found =
        count == 0 ? nullptr : classAt({loadWord(&bytes[header + typeOffset_], word)});
    if (found != nullptr && found->headerBytes == header)
      return Object{block.range.start + header, found, count, bytes.subspan(header)};
  }
  return std::nullopt;
}

}  // namespace memwalk::python

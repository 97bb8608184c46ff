#include "languages/java/java_model.hpp"

#include "base/parallel.hpp"
#include "languages/java/cleaners.hpp"
#include "languages/java/java_roots.hpp"
#include "languages/java/jdk_classes.hpp"
#include "languages/java/kept_loaders.hpp"

namespace memwalk::java {
namespace {

class JavaTypeReader final : public TypeReader {
 public:
  JavaTypeReader(const JavaHeap& heap, TypeTable& table)
      : heap_(heap), table_(table), numbers_(heap.classes.all().size()) {}

  void readBlocks(std::span<const Block> blocks, std::span<TypeNumber> types) override {
    for (size_t i = 0; i < blocks.size(); ++i) {
      const hotspot::Class* type = heap_.classOf(blocks[i]);
      if (type == nullptr) continue;
      TypeNumber& number = numbers_[type->number];
      if (number == 0) number = table_.numberOf(typeOf(*type));
      types[i] = number;
    }
  }

 private:
  const JavaHeap& heap_;
  TypeTable& table_;
  std::vector<TypeNumber> numbers_;  // by class
};

// Names the pointers in objects. One thread uses it.
class PointerNamer {
 public:
  PointerNamer(const JavaHeap& heap, LabelTable& labels)
      : heap_(heap), labels_(labels), names_(heap.classes.slotCount()) {}

  void add(const Block& block, const hotspot::Class& type,
           std::vector<TypedPointers::InBlock>& pointers) {
    const auto source = static_cast<uint16_t>(block.number % TypedPointers::kChunkBlocks);
    heap_.classes.forEachSlot(
        type, block.range, [&](Address at, SlotMap::Kind kind, const hotspot::Slot* slot) {
          const Address target =
              kind == SlotMap::kNative ? heap_.vm.image().pointer(at) : heap_.vm.referenceAt(at);
          if (kind != SlotMap::kUnknown && !heap_.index.bounds().contains(target)) return;
          const Name name = slot != nullptr ? nameOf(*slot) : Name();
          pointers.push_back(
              {static_cast<uint32_t>(at - block.range.start), name.label, source, name.role});
        });
  }

 private:
  struct Name {
    Label label = Label::element();
    PointerRole role = PointerRole::Plain;
  };

  Name nameOf(const hotspot::Slot& slot) {
    std::optional<Name>& name = names_[slot.number];
    if (!name)
      name = {labelOf(slot, labels_), isIncidental(slot) ? PointerRole::Weak : PointerRole::Plain};
    return *name;
  }

  const JavaHeap& heap_;
  LabelTable& labels_;
  std::vector<std::optional<Name>> names_;  // by slot
};

class JavaModel final : public ObjectModel {
 public:
  JavaModel(const ModelSources& sources, hotspot::VmStructs structs)
      : heap_(sources.program.target, std::move(structs), sources.index),
        labels_(sources.names.labels) {}

  std::unique_ptr<TypeReader> makeTypeReader(TypeTable& types,
                                             TypeProposals& /*proposals*/) const override {
    return std::make_unique<JavaTypeReader>(heap_, types);
  }

  std::optional<TypedPointers> takePointers() override {
    const BlockIndex& index = heap_.index;
    TypedPointers pointers(index.size());
    std::vector<bool> isAction;
    for (const hotspot::Class& type : heap_.classes.all())
      isAction.push_back(freesNativeMemory(type));
    std::vector<std::vector<Address>> actions(pointers.byChunk.size());
    parallelFor(pointers.byChunk.size(), [&](size_t chunk) {
      PointerNamer namer(heap_, labels_);
      const BlockNumber first = chunk * TypedPointers::kChunkBlocks;
      index.forEach(first, std::min(index.size(), first + TypedPointers::kChunkBlocks),
                    [&](const Block& block) {
                      const hotspot::Class* type = heap_.classOf(block);
                      if (type == nullptr) return;
                      namer.add(block, *type, pointers.byChunk[chunk]);
                      if (isAction[type->number]) actions[chunk].push_back(block.range.start);
                    });
    });
    pointers.variables.push_back(rootOfCleaners(actions));
    return pointers;
  }

  std::vector<NamedVariable> findVariables() const override { return findJavaRoots(heap_); }
  std::vector<ModelFinding> findings() const override {
    std::vector<ModelFinding> all = {findingOfCleaners()};
    if (auto loaders = findKeptLoaders(heap_)) all.push_back(std::move(*loaders));
    return all;
  }

  std::vector<ObjectField> fieldsAt(const Block& block, Address /*address*/,
                                    bool /*withValues*/) const override {
    std::vector<ObjectField> fields;
    for (const hotspot::Class* type = heap_.classOf(block); type != nullptr; type = type->super) {
      for (const hotspot::Field& field : type->fields) {
        if (field.isStatic || field.isInjected) continue;
        fields.push_back(
            {field.offset, field.name, hotspot::sourceNameOfSignature(field.signature)});
        if (field.isReference())
          fields.back().target = heap_.vm.referenceAt(block.range.start + field.offset);
      }
    }
    std::ranges::sort(fields, {}, &ObjectField::offset);
    return fields;
  }

  std::vector<std::string> remediesForHolder(const LargeHolder& holder) const override {
    const auto& classes = heap_.classes.all();
    const auto type = std::ranges::find(classes, holder.elementType.name, &hotspot::Class::name);
    if (type == classes.end() || !holder.hasMany) return {};
    if (type->extends("java.util.zip.Inflater") || type->extends("java.util.zip.Deflater")) {
      return {
          "Call end() on each Inflater and Deflater. Its zlib stream is native memory, which -Xmx "
          "does not limit."};
    }
    if (type->extends("java.nio.MappedByteBuffer")) {
      return {
          "A direct buffer's memory is freed only once the buffer is collected. Drop or reuse the "
          "buffers, and set -XX:MaxDirectMemorySize to bound them."};
    }
    if (type->extends("java.lang.VirtualThread")) {
      return {
          "These virtual threads have not ended. To see where they wait, run `jcmd PID "
          "Thread.dump_to_file FILE`."};
    }
    if (holder.type.name.starts_with("java.util.") && holder.type.name.ends_with("Queue")) {
      return {
          "Make the queue's consumers keep up, or give it a capacity. The pools that Executors "
          "makes have none: construct a ThreadPoolExecutor with a bounded queue."};
    }
    if (holder.path.text().find(".threadLocals") != std::string::npos)
      return {"Call remove() on the ThreadLocal when a task ends: a pool's threads live on."};
    return {
        "Remove the entries that are no longer needed, or bound the collection: for a cache, "
        "override LinkedHashMap.removeEldestEntry."};
  }

 private:
  JavaHeap heap_;
  LabelTable& labels_;
};

}  // namespace

std::unique_ptr<ObjectModel> makeModel(const ModelSources& sources) {
  const auto hasSlots = [](const Span& span) { return span.slots != nullptr; };
  if (std::ranges::none_of(sources.index.spans(), hasSlots)) return nullptr;
  std::optional<hotspot::VmStructs> structs = hotspot::VmStructs::find(sources.program);
  return structs ? std::make_unique<JavaModel>(sources, std::move(*structs)) : nullptr;
}

}  // namespace memwalk::java

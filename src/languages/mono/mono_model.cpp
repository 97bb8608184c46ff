#include "languages/mono/mono_model.hpp"

#include <fmt/core.h>

#include <set>
#include <unordered_map>
#include <utility>

#include "languages/mono/class_types.hpp"
#include "languages/mono/object_pointers.hpp"

namespace memwalk::mono {
namespace {

// For a release whose classes are laid out otherwise. System.Object, the first ancestor of a class,
// shows where it keeps its name.
TypeNumber numberOfUnknownClass(Address vtable, const Target& target, Metadata& metadata,
                                TypeTable& table) {
  const Image& image = *target.image;
  constexpr size_t kAncestorsWord = 2;
  constexpr size_t kMostWordsBeforeName = 16;
  const unsigned word = image.wordBytes();
  const Address ofObject = image.pointer(vtable);
  const Address root = image.pointer(image.pointer(ofObject + kAncestorsWord * word));
  // A class that is no array is its own element class.
  if (!root || image.pointer(root) != root) return 0;
  const auto textAt = [&](Address place) { return metadata.text(image.pointer(place)); };
  for (size_t offset = word; offset < kMostWordsBeforeName * word; offset += word) {
    if (textAt(root + offset) != "Object" || textAt(root + offset + word) != "System") continue;
    const std::string name = textAt(ofObject + offset);
    const std::string space = textAt(ofObject + offset + word);
    if (name.empty()) break;
    return table.numberOf({Type::Kind::Class,
                           space.empty() ? name : fmt::format("{}.{}", space, name),
                           mayHaveOtherAssemblies(target)});
  }
  return 0;
}

class MonoTypeReader final : public TypeReader {
 public:
  MonoTypeReader(const Target& target, TypeTable& table)
      : target_(target), metadata_(target), table_(table) {}

  void readBlocks(std::span<const Block> blocks, std::span<TypeNumber> types) override {
    const Image& image = *target_.image;
    for (size_t i = 0; i < blocks.size(); ++i) {
      if (blocks[i].traits.collected) types[i] = numberOf(image.pointer(blocks[i].range.start));
    }
  }

 private:
  TypeNumber numberOf(Address vtable) {
    if (const auto known = byVtable_.find(vtable.value); known != byVtable_.end())
      return known->second;
    const std::optional<Class> type = Class::ofVtable(*target_.image, vtable);
    const TypeNumber number = type ? numberOfClass(*type, target_, metadata_, table_)
                                   : numberOfUnknownClass(vtable, target_, metadata_, table_);
    return number != 0 ? byVtable_[vtable.value] = number : 0;
  }

  const Target& target_;
  Metadata metadata_;
  TypeTable& table_;
  std::unordered_map<uint64_t, TypeNumber> byVtable_;
};

class MonoModel final : public ObjectModel {
 public:
  explicit MonoModel(ModelSources sources) : sources_(std::move(sources)) {}

  std::unique_ptr<TypeReader> makeTypeReader(TypeTable& types,
                                             TypeProposals& /*proposals*/) const override {
    return std::make_unique<MonoTypeReader>(sources_.program.target, types);
  }

  // Paths go through value types, which no block has. They must be numbered with the other types.
  void prepareTypes(bool reachable) override {
    const auto isCollected = [](const Span& span) { return span.traits.collected; };
    if (!reachable || pointers_ || std::ranges::none_of(sources_.index.spans(), isCollected))
      return;
    for (const TypedPointers::Variable& variable :
         pointers_.emplace(readPointers(sources_)).variables)
      statics_.insert(variable.name);
  }

  std::optional<TypedPointers> takePointers() override {
    return std::exchange(pointers_, std::nullopt);
  }

  std::vector<std::string> remediesForHolder(const LargeHolder& holder) const override {
    const Step& root = holder.path.steps.front();
    if (!statics_.contains(root)) return {};
    if (holder.path.text().find(".delegates") != std::string::npos)
      return {"An event keeps its subscribers alive. Unsubscribe each with -= when it is done."};
    if (!holder.hasMany)
      return {
          fmt::format("{} is static, so what it refers to is never collected. Set it to null "
                      "when that is no longer needed.",
                      root.text())};
    return {
        fmt::format("{} is static, so nothing in it is ever collected. Remove entries when they "
                    "are done with, or bound their number.",
                    root.text()),
        "For data that should live only as long as its key, use a ConditionalWeakTable."};
  }

 private:
  ModelSources sources_;
  std::optional<TypedPointers> pointers_;
  std::set<Step> statics_;
};

}  // namespace

std::unique_ptr<ObjectModel> makeModel(const ModelSources& sources) {
  const Program& program = sources.program;
  const bool isMono = std::ranges::any_of(program.modules, [](const Module& module) {
    return module.exported("mono_jit_init") || module.name().find("mono") != std::string::npos;
  });
  return isMono ? std::make_unique<MonoModel>(sources) : nullptr;
}

}  // namespace memwalk::mono

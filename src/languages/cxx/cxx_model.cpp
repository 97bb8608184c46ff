#include "languages/cxx/cxx_model.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "base/cpu.hpp"
#include "languages/cxx/classes.hpp"
#include "languages/cxx/containers.hpp"
#include "languages/cxx/streams.hpp"

namespace memwalk::cxx {
namespace {

// The types of objects that have a vtable. One thread uses it.
class ClassFinder {
 public:
  ClassFinder(const Program& program, const RangeLookup& inModules, TypeTable& table)
      : program_(program), inModules_(inModules), table_(table) {}

  // 0 if the block does not begin with such an object, or an array of them.
  TypeNumber typeOf(Range block, const Words& words) {
    if (const TypeNumber number = numberOf(words.pointer(0), false)) return number;
    // new T[n] puts n first, where T has a destructor.
    const uint64_t blockWords = block.size() / program_.memory.wordBytes();
    if (words[0] == 0 || words[0] > blockWords || numberOf(words.pointer(1), true) == 0) return 0;
    // The count has to leave room for that many, and the second begins like the first.
    const uint64_t most = (blockWords - 1) / words[0];
    for (uint64_t stride = most; stride > 0 && stride >= most - most / 4 - 1; --stride) {
      if (words[0] == 1 || words[1 + stride] == words[1]) return numberOf(words.pointer(1), true);
    }
    return 0;
  }

 private:
  struct Recent {
    Address vtable;
    TypeNumber number = 0;
  };

  TypeNumber numberOf(Address vtable, bool isArray) {
    if (inModules_.find(vtable) == RangeLookup::kNone) return 0;
    Recent& recent =
        recent_.at((vtable.value / sizeof(uint64_t) * 2 + (isArray ? 1 : 0)) % recent_.size());
    if (recent.vtable != vtable) recent = {vtable, lookUp(vtable, isArray)};
    return recent.number;
  }

  [[gnu::noinline]] TypeNumber lookUp(Address vtable, bool isArray) {
    const auto [known, isNew] = byVtable_.at(isArray ? 1 : 0).try_emplace(vtable.value);
    if (!isNew) return known->second;
    std::optional<Type> type = classOf(vtable, program_);
    if (type && isArray) type = {Type::Kind::Array, type->name + "[]", true};
    return known->second = type ? table_.numberOf(std::move(*type)) : 0;
  }

  const Program& program_;
  const RangeLookup& inModules_;
  TypeTable& table_;
  std::array<std::unordered_map<uint64_t, TypeNumber>, 2> byVtable_;  // objects, and arrays
  std::array<Recent, 256> recent_{};
};

class CxxTypeReader final : public TypeReader {
 public:
  CxxTypeReader(const Program& program, const BlockIndex& index, const RangeLookup& inModules,
                GuessRules rules, TypeTable& table, TypeProposals& proposals)
      : image_(*program.target.image),
        rules_(rules),
        classes_(program, inModules, table),
        streams_(program, index, table, proposals),
        shapes_(image_, rules),
        shapeTypes_(table),
        containers_(image_, index, rules, shapeTypes_, proposals) {}

  void readBlocks(std::span<const Block> blocks, std::span<TypeNumber> types) override {
    read(blocks, types);
  }
  void readRoot(Range memory, uint64_t holder) override {
    if (rules_.isStrict) streams_.readRoot(memory, holder);
    if (rules_.hasVectors) containers_.search(memory, holder);
  }
  void finish() override { containers_.finish(); }

 private:
  MEMWALK_HOT void read(std::span<const Block> blocks, std::span<TypeNumber> types) {
    for (size_t i = 0; i < blocks.size(); ++i) {
      const Block& block = blocks[i];
      const Words words(image_.view(block.range), image_.wordBytes());
      types[i] = rules_.isStrict ? streams_.typeOf(block, words) : 0;
      if (types[i] != 0) continue;
      types[i] = classes_.typeOf(block.range, words);
      if (types[i] == 0)
        types[i] = shapeTypes_.numberOf(shapes_.shapeOf(block.range, words), block.bytes);
      if (!rules_.hasVectors || block.traits.pointerFree || block.bytes != block.range.size())
        continue;
      if (words.bytes().size() == block.bytes) {
        containers_.search(words.bytes(), block.number);
      } else {
        containers_.search(block.range, block.number);
      }
    }
  }

  const Image& image_;
  GuessRules rules_;
  ClassFinder classes_;
  StreamFinder streams_;
  ShapeFinder shapes_;
  ShapeTypes shapeTypes_;
  ContainerFinder containers_;
};

class CxxModel final : public ObjectModel {
 public:
  CxxModel(const Program& program, const BlockIndex& index)
      : program_(program), index_(index), inModules_(program.lookUpModules()) {}

  std::unique_ptr<TypeReader> makeTypeReader(TypeTable& types,
                                             TypeProposals& proposals) const override {
    return std::make_unique<CxxTypeReader>(program_, index_, inModules_, rules_, types, proposals);
  }
  std::unique_ptr<TypeReader> makeShapeReader(TypeTable& types,
                                              TypeProposals& proposals) const override {
    return std::make_unique<CxxTypeReader>(program_, index_, inModules_, GuessRules(), types,
                                           proposals);
  }
  void prepareTypes(bool /*reachable*/) override { rules_ = findGuessRules(program_); }

  std::vector<std::string> remediesForHolder(const LargeHolder& holder) const override {
    const Step& root = holder.path.steps.front();
    if (root.name.ends_with("_IO_list_all")) return {};  // which has a finding of its own
    if (root.kind == Step::Kind::Symbol)
      return {fmt::format(
          "Find where {} in {} is added to, and remove or free what is no longer needed.",
          root.name, root.scope)};
    if (root.kind != Step::Kind::ModuleOffset) return {};
    return {
        fmt::format("{0} has no symbol for that variable. In a build with symbols, gdb -batch -ex "
                    "'info symbol {1}' {0} names it.",
                    root.scope, hex(root.number))};
  }

 private:
  const Program& program_;
  const BlockIndex& index_;
  RangeLookup inModules_;
  GuessRules rules_;
};

}  // namespace

std::unique_ptr<ObjectModel> makeModel(const ModelSources& sources) {
  return std::make_unique<CxxModel>(sources.program, sources.index);
}

}  // namespace memwalk::cxx

#include "languages/dwarf/dwarf_model.hpp"

#include <set>

#include "base/progress.hpp"
#include "languages/dwarf/declared_pointer.hpp"
#include "languages/dwarf/fields.hpp"
#include "languages/dwarf/pointer_follower.hpp"
#include "languages/dwarf/remedies.hpp"
#include "languages/dwarf/tokio_tasks.hpp"
#include "languages/dwarf/variables.hpp"

namespace memwalk::dwarf {
namespace {

// Gives each block the type that the walks found for it. The first walk's is the surer.
class WalkedTypeReader final : public TypeReader {
 public:
  explicit WalkedTypeReader(std::vector<const WalkResult*> walks) : walks_(std::move(walks)) {}

  void readBlocks(std::span<const Block> blocks, std::span<TypeNumber> types) override {
    for (const WalkResult* walk : walks_) {
      for (size_t i = 0; i < blocks.size(); ++i) {
        if (types[i] == 0) types[i] = walk->typeOf(blocks[i].number);
      }
    }
  }

 private:
  std::vector<const WalkResult*> walks_;
};

// There are two walks. One starts from the program's variables. The other has only the blocks that
// the leak scan doubted, and is all that a leak check waits for.
class DwarfModel final : public ObjectModel {
 public:
  explicit DwarfModel(ModelSources sources) : sources_(std::move(sources)) {}

  void prepareTypes(bool reachable) override {
    if (!program_) open();
    if (!layouts_) return;
    Progress::begin("following typed pointers");
    if (!doubted_) doubted_ = walkDoubted();
    if (reachable && !reachable_) reachable_ = walkReachable();
    asksOfReachable_ = reachable;
  }

  std::unique_ptr<TypeReader> makeTypeReader(TypeTable& /*types*/,
                                             TypeProposals& /*proposals*/) const override {
    if (!doubted_) return nullptr;
    return std::make_unique<WalkedTypeReader>(
        asksOfReachable_ ? std::vector{&*reachable_, &*doubted_} : std::vector{&*doubted_});
  }
  std::unique_ptr<TypeReader> makeShapeReader(TypeTable& /*types*/,
                                              TypeProposals& /*proposals*/) const override {
    return nullptr;
  }

  std::optional<TypedPointers> takePointers() override {
    return std::exchange(pointers_, std::nullopt);
  }

  std::vector<ModelFinding> findings() const override {
    std::vector<ModelFinding> all;
    for (Site site = 0; reachable_ && site < reachable_->capacity.size(); ++site) {
      const WalkResult::Capacity& sum = reachable_->capacity[site];
      if (sum.unusedBytes == 0) continue;
      all.push_back(findingOf({layouts_->routes().nameOf(site), sum.noun, sum.unusedBytes,
                               sum.usedBytes, sum.containers, sum.emptyContainers},
                              sum.language));
    }
    return all;
  }

  std::vector<OwnerCycles> ownerCycles() const override {
    if (!doubted_) return {};
    std::map<TypeNumber, OwnerCycles> byType;
    std::set<BlockNumber> counted;
    for (const auto [block, site] : doubted_->cycleLinks) {
      const TypeNumber number = doubted_->typeOf(block);
      if (number == 0 || site == 0 || !counted.insert(block).second) continue;
      OwnerCycles& cycles = byType[number];
      if (cycles.cycles++ != 0) continue;
      const Type& type = sources_.names.types[number];
      cycles = {type.name, layouts_->routes().nameOf(site), type.guessed, 1};
      cycles.remedies = remediesForOwnerCycles(cycles);
    }
    std::vector<OwnerCycles> all;
    all.reserve(byType.size());
    for (auto& [number, cycles] : byType) all.push_back(std::move(cycles));
    return all;
  }

  std::vector<ObjectField> fieldsAt(const Block& block, Address address,
                                    bool withValues) const override {
    const Layout* layout = layoutOf(block);
    if (layout == nullptr) return {};
    return listFields(block, address, *layout, *layouts_, withValues);
  }

  std::optional<DeclaredPointer> pointerAt(Address place, const Block* block) const override {
    if (block == nullptr) return program_ ? pointerInGlobal(place, *program_) : std::nullopt;
    const Layout* layout = layoutOf(*block);
    return layout != nullptr ? pointerInBlock(place - block->range.start, *layout) : std::nullopt;
  }

  Caveats caveats() const override {
    if (!program_) return {};
    Caveats all = program_->caveats();
    all.merge(hints_->caveats());
    return all;
  }

  std::vector<std::string> remediesForHolder(const LargeHolder& holder) const override {
    return remediesForDeclared(holder);
  }

  std::optional<std::string> adviceOnNaming(const LargeHolder& holder) const override {
    if (!program_) return std::nullopt;
    if (!holder.lastType.empty()) return adviceOnHint(holder, *program_);
    const Step& root = holder.path.steps.front();
    const Module* const main = sources_.program.mainModule();
    const bool isOfModule =
        root.kind == Step::Kind::Symbol || root.kind == Step::Kind::ModuleOffset;
    const std::string_view module = isOfModule ? root.scope
                                    : root.kind == Step::Kind::Stack && main != nullptr
                                        ? main->name()
                                        : std::string_view();
    return program_->lacksDebugInfo(module) ? std::optional(adviceOnMissingDebugInfo(module))
                                            : std::nullopt;
  }

 private:
  const Layout* layoutOf(const Block& block) const {
    for (const std::optional<WalkResult>* walk : {&reachable_, &doubted_}) {
      if (const uint32_t layout = *walk ? (*walk)->claims[block.number].layout : 0; layout != 0)
        return &(*layouts_)[layout];
    }
    return nullptr;
  }

  void open() {
    program_ = std::make_unique<DebugProgram>(sources_.program, sources_.symbolizer);
    hints_.emplace(sources_.hints, *program_);
    if (program_->modules().empty() || sources_.index.size() > UINT32_MAX) return;
    layouts_ = std::make_unique<Layouts>(*program_, sources_.names, *hints_);
    pointers_.emplace(sources_.index.size());
  }

  WalkResult walkDoubted() {
    std::vector<DoubtedBlock> blocks = sources_.findDoubted();
    const BlockIndex& index = sources_.index;
    scope_ = {std::vector<bool>(index.size()), std::vector<bool>(index.size())};
    for (const auto [block, isDefinitelyLost] : blocks) {
      scope_.isDoubted[block] = true;
      scope_.isDefinitelyLost[block] = isDefinitelyLost;
    }
    Walker walker(index, *layouts_, *pointers_, &scope_);
    const auto forEachBlock = [&](auto visit) {
      BlockIndex::Cursor cursor(index);
      for (const DoubtedBlock& each : blocks) {
        if (walker.claims()[each.block].reason() == Reason::None)
          visit(cursor.seek(each.block), each.isDefinitelyLost);
        walker.spread(true);
      }
    };
    PointerFollower& follower = walker.follower();
    forEachBlock([&](const Block& block, bool /*isHead*/) {
      follower.followVtable(block, block.range.start, Certainty::Declared);
    });
    // What hangs from a block is better named by that block's type than by its own shape.
    forEachBlock([&](const Block& block, bool isHead) {
      if (isHead) follower.guess(block);
    });
    forEachBlock([&](const Block& block, bool isHead) {
      if (!isHead) follower.guess(block);
    });
    return std::move(walker).finish();
  }

  WalkResult walkReachable() {
    const BlockIndex& index = sources_.index;
    Walker walker(index, *layouts_, *pointers_, nullptr);
    TokioTasks tasks(walker);
    if (tasks.isPresent())
      index.forEach(0, index.size(), [&](const Block& block) { tasks.examine(block); });
    visitGlobals(walker);
    walker.spread(false);
    if (tasks.isPresent()) tasks.addRoots();
    visitLocals(walker, sources_.unwinder);
    walker.spread(false);
    index.forEach(0, index.size(), [&](const Block& block) {
      if (walker.claims()[block.number].reason() >= Reason::Inferred ||
          scope_.isDoubted[block.number])
        return;
      walker.follower().followVtable(block, block.range.start, Certainty::Declared);
      walker.spread(false);
    });
    return std::move(walker).finish();
  }

  ModelSources sources_;
  std::unique_ptr<DebugProgram> program_;
  std::optional<HintTable> hints_;
  std::unique_ptr<Layouts> layouts_;  // null if no module has debug information
  std::optional<TypedPointers> pointers_;
  Walker::Scope scope_;
  std::optional<WalkResult> doubted_;
  std::optional<WalkResult> reachable_;
  bool asksOfReachable_ = false;
};

}  // namespace

std::unique_ptr<ObjectModel> makeModel(const ModelSources& sources) {
  return std::make_unique<DwarfModel>(sources);
}

}  // namespace memwalk::dwarf

#include "languages/go/go_model.hpp"

#include <fmt/core.h>

#include "base/progress.hpp"
#include "languages/go/globals.hpp"
#include "languages/go/goroutines.hpp"

namespace memwalk::go {
namespace {

class GoTypeReader final : public TypeReader {
 public:
  explicit GoTypeReader(const Walker& walker) : walker_(walker) {}

  void readBlocks(std::span<const Block> blocks, std::span<TypeNumber> types) override {
    for (size_t i = 0; i < blocks.size(); ++i) types[i] = walker_.typeOf(blocks[i].number);
  }

 private:
  const Walker& walker_;
};

class GoModel final : public ObjectModel {
 public:
  GoModel(ModelSources sources, State state)
      : sources_(std::move(sources)), state_(std::move(state)) {}

  void prepareTypes(bool /*reachable*/) override {
    if (walker_) return;
    Progress::begin("following Go's pointers");
    Walker& walker = walker_.emplace(state_, sources_.index, sources_.names);
    hasDwarf_ = addTypedGlobals(sources_, state_, walker);
    walker.spread(false);
    addOtherGlobals(sources_, state_, walker);
    findings_ = addGoroutines(state_, sources_.index, sources_.names.types, walker);
    walker.spread(true);
    walker.readGarbage();
    std::ranges::move(walker.sliceUse().findings(), std::back_inserter(findings_));
    for (const TypedPointers::Variable& variable : walker.pointers().variables)
      roots_.insert(variable.name);
    pointers_ = std::move(walker.pointers());
  }

  std::unique_ptr<TypeReader> makeTypeReader(TypeTable& /*types*/,
                                             TypeProposals& /*proposals*/) const override {
    return walker_ ? std::make_unique<GoTypeReader>(*walker_) : nullptr;
  }
  std::unique_ptr<TypeReader> makeShapeReader(TypeTable& /*types*/,
                                              TypeProposals& /*proposals*/) const override {
    return nullptr;
  }

  std::optional<TypedPointers> takePointers() override {
    return std::exchange(pointers_, std::nullopt);
  }

  std::vector<ModelFinding> findings() const override { return findings_; }

  std::vector<std::string> remediesForHolder(const LargeHolder& holder) const override {
    const Step& root = holder.path.steps.front();
    if (!roots_.contains(root)) return {};
    const std::string path = holder.path.text();
    if (holder.type.name.starts_with("map[")) {
      return {fmt::format(
          "Find where {} is inserted into, and delete each entry when it is no longer needed. If "
          "it is a cache, give it a limit or an expiry. A map never shrinks: copy what is left to "
          "a new one.",
          path)};
    }
    if (holder.type.name.starts_with("chan "))
      return {fmt::format("Make the receivers of {} keep up, or give it a smaller buffer.", path)};
    if (holder.type.name.starts_with("[]") && holder.hasMany)
      return {
          fmt::format("Find where {} is appended to, and drop what has been dealt with.", path)};
    if (root.kind == Step::Kind::Local && holder.path.steps.size() == 1)
      return {"A goroutine keeps all that its frames point to. End it, or have it keep less."};
    return {
        fmt::format("Find where {} is set, and set it to nil when it is no longer needed.", path)};
  }

  std::optional<std::string> adviceOnNaming(const LargeHolder& holder) const override {
    if (hasDwarf_ || !roots_.contains(holder.path.steps.front())) return std::nullopt;
    return "For the names and types of its globals, build it without -ldflags='-s -w'.";
  }

 private:
  ModelSources sources_;
  State state_;
  std::optional<Walker> walker_;
  std::optional<TypedPointers> pointers_;
  std::vector<ModelFinding> findings_;
  std::set<Step> roots_;
  bool hasDwarf_ = false;
};

}  // namespace

std::unique_ptr<ObjectModel> makeModel(const ModelSources& sources) {
  std::optional<State> state = State::find(sources.program);
  // The walker may have refused this release.
  if (!state || !sources.index.find(state->goroutines.front().record)) return nullptr;
  return std::make_unique<GoModel>(sources, std::move(*state));
}

}  // namespace memwalk::go

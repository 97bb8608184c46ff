#include "heap/owner_model.hpp"

#include <fmt/core.h>

#include "base/units.hpp"

namespace memwalk {
namespace {

using OwnersOfRecords = std::vector<std::pair<BlockNumber, uint32_t>>;  // ascending

class RecordTypeReader final : public TypeReader {
 public:
  RecordTypeReader(const Heap& heap, const OwnersOfRecords& records, TypeTable& table)
      : records_(records) {
    for (const BlockOwner& owner : heap.owners) {
      typeOfOwner_.push_back(
          owner.recordType.empty() ? 0 : table.numberOf({Type::Kind::Class, owner.recordType}));
    }
  }

  void readBlocks(std::span<const Block> blocks, std::span<TypeNumber> types) override {
    auto next = records_.begin();
    for (size_t i = 0; i < blocks.size(); ++i) {
      next = std::lower_bound(next, records_.end(), std::pair(blocks[i].number, uint32_t{0}));
      if (next != records_.end() && next->first == blocks[i].number)
        types[i] = typeOfOwner_[next->second];
    }
  }

 private:
  const OwnersOfRecords& records_;
  std::vector<TypeNumber> typeOfOwner_;
};

class OwnerModel final : public ObjectModel {
 public:
  explicit OwnerModel(const Heap& heap) : heap_(heap) {
    for (uint32_t owner = 0; owner < heap.owners.size(); ++owner) {
      for (const Address record : heap.owners[owner].records) {
        if (const auto block = heap.index.find(record)) records_.emplace_back(block->number, owner);
      }
    }
    std::ranges::sort(records_);
  }

  std::unique_ptr<TypeReader> makeTypeReader(TypeTable& types,
                                             TypeProposals& /*proposals*/) const override {
    return std::make_unique<RecordTypeReader>(heap_, records_, types);
  }

  std::vector<std::string> remediesForHolder(const LargeHolder& holder) const override {
    const BlockOwner* whole = ownerOn(holder.path);
    const BlockOwner* part = ownerOn(holder.largestPart);
    if (whole == nullptr || part == nullptr) return {};
    std::vector<std::string> remedies{std::string(part->remedy)};
    uint64_t free = 0;
    for (const Zone& zone : heap_.zones) {
      if (zone.name == whole->path || zone.name.starts_with(whole->path + " > "))
        free += zone.free().bytes;
    }
    if (free >= kMiB && whole->path == holder.path.text())
      remedies.insert(remedies.begin(),
                      fmt::format("It also has {} of free space inside.", formatBytes(free)));
    return remedies;
  }

 private:
  // The innermost one that `path` leads through.
  const BlockOwner* ownerOn(Path path) const {
    while (path.steps.size() > 1 && path.steps.back().kind != Step::Kind::Owner)
      path.steps.pop_back();
    if (path.steps.empty() || path.steps.front().kind != Step::Kind::Global) return nullptr;
    const auto found = std::ranges::find(heap_.owners, path.text(), &BlockOwner::path);
    return found == heap_.owners.end() ? nullptr : &*found;
  }

  const Heap& heap_;
  OwnersOfRecords records_;
};

}  // namespace

void addOwnerModel(const Heap& heap, ObjectModels& models) {
  if (!heap.owners.empty()) models.insert(models.begin(), std::make_unique<OwnerModel>(heap));
}

}  // namespace memwalk

#include "questions/heap/service_heap.hpp"

#include <cmath>

#include "analysis/service_survey.hpp"
#include "base/merged_rows.hpp"

namespace memwalk {
namespace {

// For the short lists inside a zone.
template <class Row, class KeyOf, class Merge>
void mergeLists(std::vector<Row>& sum, const std::vector<Row>& more, KeyOf keyOf, Merge merge) {
  MergedRows<decltype(keyOf(sum.front())), Row> rows;
  for (const Row& row : sum) rows.add(keyOf(row), row, merge);
  for (const Row& row : more) rows.add(keyOf(row), row, merge);
  sum = std::move(rows).take();
}

void mergeFreeList(FreeListReport& sum, const FreeListReport& list) {
  sum += list;
  sum.largest = std::max(sum.largest, list.largest);
  if (!sum.bins || !list.bins) return;
  mergeLists(
      *sum.bins, *list.bins,
      [](const BinReport& bin) { return std::pair(bin.smallest, bin.largest); },
      [](BinReport& bins, const BinReport& bin) { bins += bin; });
  for (BinReport& bin : *sum.bins) bin.thread.reset();
}

void mergeZone(ZoneReport& sum, const ZoneReport& zone) {
  sum.bytes += zone.bytes;
  sum.used += zone.used;
  sum.free += zone.free;
  sum.overhead += zone.overhead;
  sum.unread += zone.unread;
  sum.lent += zone.lent;
  accumulate(sum.pages, zone.pages);
  mergeLists(
      sum.freeLists, zone.freeLists, [](const FreeListReport& list) { return list.list; },
      mergeFreeList);
}

void mergeGroup(Group& sum, const Group& group) {
  sum += group;
  sum.guessed = sum.guessed || group.guessed;
  if (sum.type != group.type) sum.type.reset();
  accumulate(sum.requested, group.requested);
  accumulate(sum.allocated, group.allocated);
  accumulate(sum.temporary, group.temporary);
  // Each process is sampled independently, so the margins add as squares.
  if (group.error) sum.error = std::llround(std::hypot(sum.error.value_or(0), *group.error));
  sum.peak.reset();  // each process had its own
  sum.oldestNanoseconds = std::max(sum.oldestNanoseconds, group.oldestNanoseconds);
  if (!sum.youngestNanoseconds ||
      (group.youngestNanoseconds && group.youngestNanoseconds < sum.youngestNanoseconds))
    sum.youngestNanoseconds = group.youngestNanoseconds;
}

// An address means nothing without its process, so the groups have no example.
class GroupSum {
 public:
  void add(std::vector<Group> groups) {
    for (Group& group : groups) {
      group.example.reset();
      std::string key = group.key;
      rows_.add(std::move(key), std::move(group), mergeGroup);
    }
  }

  std::vector<Group> finish() && {
    std::vector<Group> groups = std::move(rows_).take();
    std::ranges::stable_sort(groups, std::greater(), &Group::bytes);
    return groups;
  }

 private:
  MergedRows<std::string, Group> rows_;
};

class RetainerSum {
 public:
  // `rows` are a tree, depth first.
  void add(const std::vector<RetainerRow>& rows) {
    std::vector<size_t> path = {0};
    for (const RetainerRow& row : rows) {
      path.resize(row.depth + 1);
      const auto [child, isNew] = nodes_[path.back()].children.try_emplace(row.key, nodes_.size());
      path.push_back(child->second);
      if (isNew) {
        nodes_.push_back({row});
        nodes_.back().row.example.reset();
        continue;
      }
      RetainerRow& sum = nodes_[path.back()].row;
      mergeGroup(sum, row);
      sum.own += row.own;
      sum.objects += row.objects;
    }
  }

  std::vector<RetainerRow> finish() const {
    std::vector<RetainerRow> rows;
    listBelow(nodes_.front(), rows);
    return rows;
  }

 private:
  struct TreeNode {
    RetainerRow row;
    std::map<std::string, size_t> children;
  };

  void listBelow(const TreeNode& parent, std::vector<RetainerRow>& rows) const {
    std::vector<const TreeNode*> children;
    children.reserve(parent.children.size());
    for (const auto& [key, position] : parent.children) children.push_back(&nodes_[position]);
    std::ranges::stable_sort(children, std::greater(),
                             [](const TreeNode* node) { return node->row.bytes; });
    for (const TreeNode* child : children) {
      rows.push_back(child->row);
      listBelow(*child, rows);
    }
  }

  std::vector<TreeNode> nodes_ = std::vector<TreeNode>(1);  // the first is above the roots
};

class HeapSumOfService {
 public:
  void add(HeapReport heap) {
    sum_.by = heap.by;
    accumulate(sum_.used, heap.used);
    accumulate(sum_.free, heap.free);
    accumulate(sum_.managed, heap.managed);
    accumulate(sum_.reclaimable, heap.reclaimable);
    accumulate(sum_.pages, heap.pages);
    sum_.largestFree = std::max(sum_.largestFree, heap.largestFree);
    for (const ZoneReport& zone : heap.zones)
      zones_.add({zone.allocator, zone.name}, zone, mergeZone);
    groups_.add(std::move(heap.groups));
    if (heap.mappings)
      (mappings_ ? *mappings_ : mappings_.emplace()).add(std::move(*heap.mappings));
    if (heap.retainers) (retainers_ ? *retainers_ : retainers_.emplace()).add(*heap.retainers);
  }

  HeapReport finish(ReportHeader header) && {
    static_cast<ReportHeader&>(sum_) = std::move(header);
    sum_.zones = std::move(zones_).take();
    sum_.groups = std::move(groups_).finish();
    if (mappings_) sum_.mappings = std::move(*mappings_).finish();
    if (retainers_) sum_.retainers = retainers_->finish();
    if (sum_.free) sum_.fragmentation = fragmentationOf(*sum_.free, sum_.largestFree.value_or(0));
    return std::move(sum_);
  }

 private:
  HeapReport sum_;
  MergedRows<std::pair<std::string, std::string>, ZoneReport> zones_;
  GroupSum groups_;
  std::optional<GroupSum> mappings_;
  std::optional<RetainerSum> retainers_;
};

}  // namespace

HeapReport answerServiceHeap(HeapQuestion question, const ServiceSpec& service,
                             const AnalysisOptions& options) {
  ServiceSurvey survey(service);
  HeapSumOfService sum;
  survey.examineEach(options, [&](const std::shared_ptr<const Analysis>& analysis) {
    HeapReport heap = question.answer(analysis);
    question.by = heap.by;  // the largest process chooses for all
    ReportHeader header = heap;
    sum.add(std::move(heap));
    return header;
  });
  survey.requireAnswer();
  return std::move(sum).finish(survey.header());
}

}  // namespace memwalk

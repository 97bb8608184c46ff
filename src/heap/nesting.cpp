#include "heap/nesting.hpp"

#include <map>

namespace memwalk {
namespace {

// The spans of one depth, by their ends.
class Layer {
 public:
  void add(Span& span) { spans_.emplace(span.blocks.range().end, &span); }

  template <class Visit>
  void forEachIn(Range range, Visit visit) const {
    for (auto next = spans_.upper_bound(range.start);
         next != spans_.end() && next->second->blocks.range().start < range.end; ++next) {
      visit(*next->second);
    }
  }

  bool overlaps(Range range) const {
    const auto next = spans_.upper_bound(range.start);
    return next != spans_.end() && next->second->blocks.range().start < range.end;
  }

 private:
  std::map<Address, Span*> spans_;
};

class Nester {
 public:
  Nester(std::vector<Zone>& zones, std::vector<Span>& spans)
      : zones_(zones), spansOf_(zones.size()), layers_(1) {
    for (Span& span : spans) {
      span.blocks.assignNumbers(0);  // so that blocks can be looked up
      spansOf_[span.zone].push_back(&span);
      if (!zones[span.zone].mayNest) layers_.front().add(span);
    }
  }

  // A chunk that holds others is the larger, so the zone with the largest block is placed first.
  std::vector<uint32_t> outermostFirst() const {
    std::multimap<std::pair<uint64_t, uint64_t>, uint32_t, std::greater<>> bySize;
    for (uint32_t zone = 0; zone < zones_.size(); ++zone) {
      if (!zones_[zone].mayNest) continue;
      uint64_t largest = 0;
      uint64_t total = 0;
      for (const Span* span : spansOf_[zone]) {
        span->blocks.forEachBlock([&](Range block) { largest = std::max(largest, block.size()); });
        total += span->blocks.tally().bytes;
      }
      bySize.emplace(std::pair(largest, total), zone);
    }
    std::vector<uint32_t> order;
    order.reserve(bySize.size());
    for (const auto& entry : bySize) order.push_back(entry.second);
    return order;
  }

  void place(uint32_t number) {
    Zone& zone = zones_[number];
    for (const Range range : zone.memory) zone.depth = std::max(zone.depth, borrow(range));
    const auto collides = [&](const Span* span) {
      return layers_[zone.depth].overlaps(span->blocks.range());
    };
    const std::vector<Span*>& spans = spansOf_[number];
    while (zone.depth < layers_.size() && std::any_of(spans.begin(), spans.end(), collides))
      ++zone.depth;
    if (zone.depth == layers_.size()) layers_.emplace_back();
    for (Span* span : spans) {
      span->depth = zone.depth;
      layers_[zone.depth].add(*span);
    }
  }

  void finish() {
    std::map<uint32_t, std::vector<Range>> byZone;
    for (auto& [span, ranges] : lent_) {
      byZone[span->zone].insert(byZone[span->zone].end(), ranges.begin(), ranges.end());
      span->lent = RangeSet(std::move(ranges));
    }
    for (auto& [zone, ranges] : byZone) zones_[zone].lent = RangeSet(std::move(ranges));
  }

 private:
  // Two pools that carve up one range side by side lend each other nothing.
  bool lends(const Span& span, Range range) const {
    if (!zones_[span.zone].mayNest) return true;
    return span.blocks.range().contains(range) && span.blocks.isCovered(range.start) &&
           span.blocks.blockAt(range.start).contains(range);
  }

  // Returns the depth just inside the innermost span that contains `range`.
  uint32_t borrow(Range range) {
    uint32_t depth = 0;
    for (const Layer& layer : layers_) {
      layer.forEachIn(range, [&](Span& span) {
        if (!lends(span, range)) return;
        lent_[&span].push_back(range.clippedTo(span.blocks.range()));
        depth = span.depth + 1;
      });
    }
    return depth;
  }

  std::vector<Zone>& zones_;
  std::vector<std::vector<Span*>> spansOf_;
  std::vector<Layer> layers_;
  std::map<Span*, std::vector<Range>> lent_;
};

}  // namespace

void nestZones(std::vector<Zone>& zones, std::vector<Span>& spans) {
  if (std::none_of(zones.begin(), zones.end(), std::mem_fn(&Zone::mayNest))) return;
  Nester nester(zones, spans);
  for (const uint32_t zone : nester.outermostFirst()) nester.place(zone);
  nester.finish();
}

void tallyZones(std::vector<Zone>& zones, const BlockIndex& index) {
  for (const Span& span : index.spans()) {
    Zone& zone = zones[span.zone];
    zone.used += span.blocks.tally();
    zone.managed |= span.traits.collected;
    for (const Range range : span.lent) zone.lentBytes += span.blocks.tallyIn(range).bytes;
  }
}

}  // namespace memwalk

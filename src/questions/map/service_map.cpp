#include "questions/map/service_map.hpp"

#include "base/saturating.hpp"
#include "questions/map/repeats.hpp"

namespace memwalk {
namespace {

ProcessReport describeMember(const Member& member) {
  return {static_cast<uint64_t>(member.pid), member.program, static_cast<uint64_t>(member.parent),
          member.residentBytes};
}

ProcessReport describeMember(const Member& member, const MapReport& map) {
  const Footprint& total = map.total;
  ProcessReport process = describeMember(member);
  process.program = map.target.program;
  process.resident = total.resident.value_or(0);
  process.privateBytes = total.privateBytes;
  process.sharedBytes = total.sharedBytes;
  process.proportional = total.proportional;
  process.swapped = total.swapped;
  process.privateAnonymous = total.own();
  return process;
}

void mergeOwner(OwnerReport& sum, const OwnerReport& owner) {
  sum += owner;
  if (!sum.heap || !owner.heap) return;
  sum.heap->used += owner.heap->used;
  sum.heap->free += owner.heap->free;
  accumulate(sum.heap->pages, owner.heap->pages);
}

void addSharedAnonymous(uint64_t bytes, Footprint& footprint) {
  footprint += {.resident = bytes,
                .dirty = bytes,
                .anonymous = bytes,
                .sharedBytes = bytes,
                .copyOnWrite = bytes};
}

// Two versions of a page, each shared by a generation of workers, were taken for one. It shows in
// the proportional sizes, whose sum can never be more than the true figure.
void addMissedPages(uint64_t missed, MapReport& map) {
  for (OwnerReport& owner : map.owners) {
    const uint64_t resident = owner.resident.value_or(0);
    const uint64_t bytes = std::min(missed, minus(owner.proportional.value_or(0), resident));
    if (bytes == 0) continue;
    missed -= bytes;
    addSharedAnonymous(bytes, owner);
    const auto row = std::ranges::find(map.regions, owner.owner, &RegionReport::owner);
    if (row != map.regions.end()) addSharedAnonymous(bytes, *row);
    if (!owner.heap || !owner.heap->pages) continue;
    HeapPages& pages = *owner.heap->pages;
    (pages.residentUsed >= pages.residentFree ? pages.residentUsed : pages.residentFree) += bytes;
  }
}

}  // namespace

RepeatedPages ServiceMap::add(const MemberView& view) {
  const Target& target = view.target();
  MapReport map = view.map;
  if (view.whyNoCopy) survey_.noteUnwalked(view.member, *view.whyNoCopy);
  processes_.push_back(describeMember(view.member, map));

  RepeatedPages repeated = seen_.add(target, view.sharedRuns);
  leaveOutRepeats(repeated, target, view.analysis.get(), map);
  kernel_.add(target, map.regions);
  for (const OwnerReport& owner : map.owners)
    owners_.add({owner.owner, owner.kind}, owner, mergeOwner);
  for (RegionReport& row : map.regions) {
    if (const Region* region = target.regionAt(row.address); region && region->isAnonymous()) {
      anonymousOnce_ += row.resident.value_or(0);
      anonymousProportional_ += row.proportional.value_or(0);
    }
    row.pid = target.pid;
    regions_.push_back(std::move(row));
  }
  return repeated;
}

MapReport ServiceMap::finish() && {
  MapReport map{survey_.header()};
  map.owners = std::move(owners_).take();
  map.kernel = kernel_.finish();
  map.regions = std::move(regions_);
  addMissedPages(minus(anonymousProportional_, anonymousOnce_), map);
  map.total.resident = 0;
  for (const OwnerReport& owner : map.owners) map.total += owner;
  std::ranges::stable_sort(map.owners, std::greater(), [](const OwnerReport& owner) {
    return std::pair(owner.resident, owner.reserved);
  });
  std::ranges::stable_sort(map.regions, {}, &RegionReport::pid);
  for (const Member& member : survey_.unread()) processes_.push_back(describeMember(member));
  std::ranges::sort(processes_, {}, &ProcessReport::pid);
  map.processes = std::move(processes_);
  return map;
}

MapReport answerServiceMap(const ServiceSpec& service, const AnalysisOptions& options) {
  ServiceSurvey survey(service);
  ServiceMap sum(survey);
  survey.visit([&](const Member& member) {
    const MemberView view = MemberView::copiedIfPossible(member, options);
    sum.add(view);
    return ReportHeader(view.map);
  });
  survey.requireAnswer();
  return std::move(sum).finish();
}

}  // namespace memwalk

#include <fmt/core.h>

#include "base/units.hpp"
#include "explore/views/cells.hpp"
#include "explore/views/views.hpp"
#include "questions/heap/heap_question.hpp"

namespace memwalk::explore {
namespace {

View viewBins(const FreeListReport& list, const std::stop_token& /*stop*/) {
  View view{
      .place = list.list,
      .columns = {barColumn("free"), {"blocks"}, {"smallest"}, {"largest"}, textColumn("cache")}};
  for (const BinReport& bin : list.bins.value()) {
    view.rows.push_back({{bytesCell(bin.bytes),
                          countCell(bin.blocks),
                          bytesCell(bin.smallest),
                          bytesCell(bin.largest),
                          {bin.thread ? fmt::format("of thread {}", *bin.thread) : ""}}});
  }
  return view;
}

View viewFreeLists(std::string place, const ZoneReport& zone, const std::stop_token& /*stop*/) {
  View view{.place = std::move(place),
            .columns = {barColumn("free"), {"blocks"}, {"largest"}, textColumn("free list")}};
  if (zone.pages) addText(text::describeFreePages(*zone.pages), view);
  for (const FreeListReport& list : zone.freeLists) {
    view.rows.push_back(
        {{bytesCell(list.bytes), countCell(list.blocks), bytesCell(list.largest), {list.list}},
         std::bind_front(viewBins, list)});
  }
  return view;
}

}  // namespace

View viewFree(const SharedLook& look, const std::stop_token& /*stop*/) {
  const HeapReport report =
      HeapQuestion{.by = "zone", .freeLists = true}.answer(look->sharedAnalysis());
  View view{
      .place = "Free",
      .columns = {barColumn("free"), {"resident"}, {"blocks"}, {"in use"}, textColumn("zone")}};
  if (report.free && report.used) {
    addText(fmt::format("{} is free, beside {} in use.", text::describe(*report.free),
                        formatBytes(report.used->bytes)),
            view, Tone::Strong);
  }
  if (report.pages) addText(text::describeFreePages(*report.pages), view);
  addCaveats(report, view);
  for (const ZoneReport& zone : report.zones) {
    const std::string name = zone.allocator + " " + zone.name;
    view.rows.push_back({{bytesCell(zone.free.bytes),
                          zone.pages ? bytesCell(zone.pages->residentFree) : Cell(),
                          countCell(zone.free.blocks),
                          bytesCell(zone.used.bytes),
                          {name}},
                         std::bind_front(viewFreeLists, name, zone)});
  }
  return view;
}

}  // namespace memwalk::explore

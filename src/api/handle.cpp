#include "api/handle.hpp"

#include "analysis/report_header.hpp"
#include "base/text.hpp"
#include "graph/missing_roots.hpp"

namespace memwalk::api {

const char* Texts::keep(std::string_view text) {
  return texts_.emplace_back(printable(text)).c_str();
}

const char* const* Texts::keepList(const std::vector<Warning>& warnings) {
  std::vector<const char*>& list = lists_.emplace_back();
  for (const Warning& warning : warnings) list.push_back(keep(warning.text));
  list.push_back(nullptr);
  return list.data();
}

}  // namespace memwalk::api

memwalk_heap::memwalk_heap(std::shared_ptr<const memwalk::Analysis> examined)
    : analysis(std::move(examined)) {
  using namespace memwalk;
  using api::tallyForC;
  Tally free;
  for (const Zone& zone : analysis->heap().zones) {
    std::vector<memwalk_free_list>& lists = freeLists.emplace_back();
    for (const FreeList& list : zone.freeLists)
      lists.push_back({texts.keep(list.name), tallyForC(list.tally())});
    zones.push_back({.struct_size = sizeof(memwalk_zone),
                     .allocator = texts.keep(zone.allocator),
                     .name = texts.keep(zone.name),
                     .used = tallyForC(zone.used),
                     .free = tallyForC(zone.free()),
                     .free_lists = lists.data(),
                     .free_list_count = lists.size()});
    free += zone.free();
    depths = std::max(depths, zone.depth + 1);
  }
  const ReportHeader header =
      headerFor(*analysis, describeGaps(analysis->target(), analysis->heap()));
  info = {.struct_size = sizeof info,
          .pid = analysis->target().pid,
          .word_size = analysis->target().arch->wordBytes,
          .zone_count = static_cast<uint32_t>(zones.size()),
          .complete = header.complete ? 1 : 0,
          .warnings = texts.keepList(header.warnings),
          .used = tallyForC(analysis->heap().used()),
          .free = tallyForC(free)};
  ++openCount;
}

const memwalk_heap_info* memwalk_heap_describe(const memwalk_heap* heap) {
  return heap != nullptr ? &heap->info : nullptr;
}

const memwalk_zone* memwalk_heap_zone(const memwalk_heap* heap, uint32_t zone) {
  return heap != nullptr && zone < heap->zones.size() ? &heap->zones[zone] : nullptr;
}

void memwalk_heap_close(memwalk_heap* heap) { delete heap; }

#include <fmt/core.h>

#include "base/text.hpp"
#include "explore/views/cells.hpp"
#include "explore/views/views.hpp"
#include "questions/explore/holder_children.hpp"

namespace memwalk::explore {
namespace {

std::string typeOfHolder(const Analysis& analysis, const Holder& holder) {
  if (holder.example == kNoNode) return "";
  const Type& type = analysis.types().types()[holder.type];
  return text::labelled(type.objectName(), type.guessed) + (holder.isMixed() ? " etc." : "");
}

// What it adds to its parent's path.
std::string lastStepOf(const HeapGraph& graph, HolderNumber number) {
  const Holder& holder = graph.holders()[number];
  if (holder.parent == kNoHolder) return graph.pathOf(number).text();
  const std::optional<Step> step = graph.labels().stepOf(holder.label);
  if (!step) return "(what it points at)";
  return std::string(trimmed(step->text())) +
         (holder.isRecursive && !holder.isOfElements() ? "[*]" : "");
}

View listHolders(const SharedLook& look, std::string place, HolderNumber parent) {
  const Analysis& analysis = look->analysis();
  const HeapGraph& graph = analysis.graph();
  View view{.place = std::move(place),
            .columns = {barColumn("held"), {"objects"}, textColumn("holder"), textColumn("type")}};
  for (const HolderNumber number : findChildren(graph, parent)) {
    const Holder& holder = graph.holders()[number];
    // How many of its parent's objects have that member in use is not known.
    const bool isCounted = holder.objects != 0 && (!holder.isEmbedded || holder.objects == 1);
    view.rows.push_back(
        {.cells = {bytesCell(holder.total.bytes),
                   isCounted ? countCell(holder.objects) : Cell(),
                   {lastStepOf(graph, number)},
                   {typeOfHolder(analysis, holder)}},
         .open = std::bind_front(viewHolder, look, number),
         .tone = graph.root(holder.root).hold == Hold::Lost ? Tone::Bad : Tone::Plain});
  }
  return view;
}

View viewOwnBlocks(const SharedLook& look, const std::string& place, HolderNumber number,
                   const std::stop_token& stop) {
  return viewBlocksByType(look, place,
                          blocksOfHolder(look->analysis().graph(), number, nullptr, stop), stop);
}

}  // namespace

View viewHolders(const SharedLook& look, const std::stop_token& /*stop*/) {
  const OverviewReport& report = look->overview();
  // The findings then say why there are no holders.
  if (look->analysis().isHeapUnknown() || look->analysis().whyNoGraph() != nullptr)
    return viewOverview(report);
  View view = listHolders(look, "Holders", kNoHolder);
  addLeadingFindings(report, view);
  return view;
}

View viewHolder(const SharedLook& look, HolderNumber number, const std::stop_token& stop) {
  const Analysis& analysis = look->analysis();
  const Holder& holder = analysis.graph().holders()[number];
  const std::string path = analysis.graph().pathOf(number).text();
  View view = listHolders(look, path, number);
  if (view.rows.empty()) {
    view = viewOwnBlocks(look, path, number, stop);
  } else {
    addText(fmt::format("It holds {}.", text::describe(holder.total)), view);
    if (holder.own.blocks != 0) {
      view.rows.push_back({{bytesCell(holder.own.bytes),
                            countCell(holder.objects),
                            {"(its own blocks)"},
                            {typeOfHolder(analysis, holder)}},
                           std::bind_front(viewOwnBlocks, look, "blocks", number)});
    }
  }
  view.isHolder = true;
  return view;
}

}  // namespace memwalk::explore

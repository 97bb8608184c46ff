#include <fmt/core.h>

#include "base/units.hpp"
#include "explore/views/cells.hpp"
#include "explore/views/views.hpp"
#include "questions/explore/block_text.hpp"

namespace memwalk::explore {
namespace {

using SharedBlocks = std::shared_ptr<const BlockSet>;

// `skipped` blocks are on earlier pages, and `previous` is the last of those.
View viewBlockList(const SharedLook& look, std::string place, const SharedBlocks& blocks,
                   size_t skipped, std::optional<Node> previous, const std::stop_token& stop) {
  constexpr size_t kBlocksOnPage = 1000;
  const Analysis& analysis = look->analysis();
  const HeldBytes& held = look->heldBytes(stop);
  View view{.place = std::move(place),
            .columns = {barColumn("held"),
                        {"size"},
                        {"block", Column::Kind::Address},
                        textColumn("type"),
                        {"contents", Column::Kind::Contents}}};
  const std::vector<Node> largest = held.findLargest(*blocks, previous, kBlocksOnPage);
  for (const Node node : largest) {
    const Block block = analysis.heap().index[node];
    view.rows.push_back({{bytesCell(held.of(node)),
                          bytesCell(block.bytes),
                          addressCell(block.range.start),
                          {nameOfType(analysis.types().of(node))},
                          {sampleText(analysis, block)}},
                         blockOpener(look, node)});
  }
  const size_t end = skipped + largest.size();
  if (largest.size() < blocks->size()) {
    addText(fmt::format("Blocks {} to {} of {}, by what they hold. The filter sees only these.",
                        formatCount(skipped + 1), formatCount(end), formatCount(blocks->size())),
            view);
  }
  if (end < blocks->size()) {
    view.rows.push_back(
        restRow(view.columns, blocks->size() - end,
                std::bind_front(viewBlockList, look, "more", blocks, end, largest.back())));
  }
  return view;
}

View listBlocks(const SharedLook& look, std::string place, BlockSet blocks,
                const std::stop_token& stop) {
  return viewBlockList(look, std::move(place), std::make_shared<BlockSet>(std::move(blocks)), 0, {},
                       stop);
}

// `open` gets the name and the number of a share.
View viewShares(std::string place, const std::vector<BlockShare>& shares, std::string title,
                const std::function<std::string(uint32_t)>& nameOf,
                const std::function<View(std::string, uint32_t, const std::stop_token&)>& open) {
  View view{.place = std::move(place),
            .columns = {barColumn("in use"), {"blocks"}, textColumn(std::move(title))}};
  Tally all;
  for (const BlockShare& share : shares) {
    const std::string name = nameOf(share.number);
    view.rows.push_back({{bytesCell(share.bytes), countCell(share.blocks), {name}},
                         std::bind_front(open, name, share.number)});
    all += share;
  }
  addText(text::describe(all) + ".", view);
  return view;
}

}  // namespace

View viewBlocksByHolder(const SharedLook& look, std::string place, BlockSet blocks,
                        const std::stop_token& stop) {
  const HeapGraph& graph = look->analysis().graph();
  const std::vector<BlockShare> shares = splitByHolder(look->analysis(), blocks, stop);
  if (shares.size() == 1) {
    View view = listBlocks(look, std::move(place), std::move(blocks), stop);
    addText(fmt::format("Holder: {}", graph.pathOf(shares.front().number).text()), view);
    return view;
  }
  const auto all = std::make_shared<const BlockSet>(std::move(blocks));
  return viewShares(
      std::move(place), shares, "holder",
      [&](HolderNumber holder) { return graph.pathOf(holder).text(); },
      [look, all, &graph](std::string name, HolderNumber holder, const std::stop_token& later) {
        return listBlocks(look, std::move(name), blocksOfHolder(graph, holder, all.get(), later),
                          later);
      });
}

View viewBlocksByType(const SharedLook& look, std::string place, BlockSet blocks,
                      const std::stop_token& stop) {
  const BlockIndex& index = look->analysis().heap().index;
  const BlockTypes& types = look->analysis().types();
  const std::vector<BlockShare> shares = splitByType(index, types, &blocks, stop);
  if (shares.size() == 1) return listBlocks(look, std::move(place), std::move(blocks), stop);
  const auto all = std::make_shared<const BlockSet>(std::move(blocks));
  return viewShares(
      std::move(place), shares, "type",
      [&](TypeNumber type) { return nameOfType(types.types()[type]); },
      [look, all, &index, &types](std::string name, TypeNumber type, const std::stop_token& later) {
        return listBlocks(look, std::move(name), blocksOfType(index, types, type, all.get(), later),
                          later);
      });
}

View viewTypes(const SharedLook& look, const std::stop_token& stop) {
  const BlockIndex& index = look->analysis().heap().index;
  const auto types =
      std::make_shared<const BlockTypes>(look->analysis().findTypes({.withHolders = true}));
  View view = viewShares(
      "Types", splitByType(index, *types, nullptr, stop), "type",
      [&](TypeNumber type) { return nameOfType(types->types()[type]); },
      [look, types, &index](std::string name, TypeNumber type, const std::stop_token& later) {
        return viewBlocksByHolder(look, std::move(name),
                                  blocksOfType(index, *types, type, nullptr, later), later);
      });
  view.text.back().text += fmt::format(" {}", text::kAboutGuesses);
  addCaveats(look->analysis().heap().caveats, view);
  return view;
}

}  // namespace memwalk::explore

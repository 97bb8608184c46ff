#include "questions/heap/holders_page.hpp"

#include "questions/heap/captions.hpp"

namespace memwalk::html {
namespace {

// As in the text, the limit counts roots. Below them, a lower limit leaves out more small rows, but
// none that the text has.
std::vector<const RetainerRow*> rowsWithin(RowLimit& limit, std::span<const RetainerRow> rows,
                                           uint64_t usedBytes) {
  constexpr size_t kFinestShareOfText = 200;
  const uint64_t leastBytes = usedBytes / std::max(limit.top(), kFinestShareOfText);
  std::vector<const RetainerRow*> kept;
  size_t roots = 0;
  uint64_t deepest = 0;  // that a row can be and still have its parent among those kept
  for (const RetainerRow& row : rows) {
    if (row.depth > deepest) continue;
    if (row.depth == 0 && limit.shown(roots + 1) == roots) break;
    roots += row.depth == 0 ? 1 : 0;
    const bool isKept = row.depth == 0 || row.bytes >= leastBytes;
    if (isKept) kept.push_back(&row);
    deepest = row.depth + (isKept ? 1 : 0);
  }
  return kept;
}

}  // namespace

Part holderTreeSection(std::span<const RetainerRow> rows, Tally used, RowLimit& limit) {
  Table tree{{{"holder"},
              {"type"},
              {"objects", CellKind::Count},
              {"held", CellKind::Size},
              {"own", CellKind::Size},
              {"blocks", CellKind::Count},
              shareOf(used.bytes)}};
  Tally listed;
  // It opens along the way to most of the largest root's bytes.
  bool isOnMainPath = true;
  for (const RetainerRow* row : rowsWithin(limit, rows, used.bytes)) {
    isOnMainPath =
        isOnMainPath && row->depth == tree.rows.size() && row->bytes > rows.front().bytes / 2;
    // A row for one type has the path of the row above it.
    const bool isOfOneType = row->depth != 0 && row->key == row->type;
    tree.rows.push_back({{.text = isOfOneType ? "of this type:" : label(row->key),
                          .depth = row->depth,
                          .isOpen = isOnMainPath ? std::optional(true) : std::nullopt},
                         {label(row->type.value_or(""), row->guessed)},
                         row->type && row->objects != 0 ? number(row->objects) : Cell{""},
                         number(row->bytes),
                         number(row->own.bytes),
                         number(row->blocks),
                         bar(static_cast<double>(row->bytes))});
    if (row->depth == 0) listed += *row;
  }
  if (listed.blocks < used.blocks && listed.bytes <= used.bytes) {
    const Tally rest = used - listed;
    tree.sums.push_back({{"others"},
                         {""},
                         {""},
                         number(rest.bytes),
                         {""},
                         number(rest.blocks),
                         bar(static_cast<double>(rest.bytes), Colour::Other)});
  }
  return tableSection(std::string(kRetainersCaption), "", std::move(tree));
}

Part holderFlameSection(std::span<const RetainerRow> rows, uint64_t usedBytes, RowLimit& limit) {
  FlameBuilder flame(usedBytes);
  std::vector<size_t> above = {FlameBuilder::kRoot};
  for (const RetainerRow* row : rowsWithin(limit, rows, usedBytes)) {
    above.resize(row->depth + 1);
    const bool isLost = row->depth == 0 && row->key == "lost";
    above.push_back(
        flame.add(above.back(), label(row->key, row->isKeyGuessed()), row->bytes, isLost));
  }
  return section("What keeps it alive", "Each box is as wide as all that it holds.",
                 {flame.finish()});
}

}  // namespace memwalk::html

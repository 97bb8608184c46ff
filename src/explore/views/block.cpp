#include <fmt/core.h>

#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "explore/views/cells.hpp"
#include "explore/views/views.hpp"
#include "questions/explore/block_text.hpp"
#include "questions/who/name_lookup.hpp"
#include "questions/who/who_question.hpp"
#include "report/text/stack_text.hpp"

namespace memwalk::explore {
namespace {

// A pointer from or to the block that is shown.
struct Link {
  Node other;
  Edge edge;
  bool isIncoming;
};
using SharedLinks = std::shared_ptr<std::vector<Link>>;

View emptyLinkTable(std::string place) {
  return {.place = std::move(place),
          .columns = {{"link", Column::Kind::Word},
                      textColumn("name"),
                      textColumn("type"),
                      {"held"},
                      {"address", Column::Kind::Word, true},
                      {"contents", Column::Kind::Contents}}};
}

Row rowOfLink(const SharedLook& look, const Link& link, const HeldBytes& held) {
  const Analysis& analysis = look->analysis();
  const HeapGraph& graph = analysis.graph();
  const bool isChosen = link.edge.isChosen != 0;
  const Cell kind{!link.isIncoming ? "points at" : isChosen ? "held by" : "referrer"};
  const std::optional<Step> step = graph.labels().stepOf(link.edge.label());
  const std::string name = step ? step->text() : "";
  if (!graph.isBlock(link.other)) {
    const Path path{step ? std::vector{graph.root(link.other).name, *step}
                         : std::vector{graph.root(link.other).name}};
    return {{kind, {path.text()}, {"(a root)"}},
            std::bind_front(viewHolder, look, graph.holderOf(link.other))};
  }
  const Block block = analysis.heap().index[link.other];
  return {{kind,
           {name},
           {nameOfType(analysis.types().of(link.other))},
           isChosen && !link.isIncoming ? bytesCell(held.of(link.other)) : Cell(),
           addressCell(block.range.start),
           {sampleText(analysis, block)}},
          blockOpener(look, link.other)};
}

// Adds `count` of the links from `first` on, and a row that leads to the rest. The link that holds
// the block comes first, or those through which the block holds the most.
void addLinks(const SharedLook& look, const SharedLinks& links, size_t first, size_t count,
              const HeldBytes& held, View& view) {
  constexpr size_t kLinksOnPage = 1000;
  const auto weightOf = [&](const Link& link) {
    return link.edge.isChosen == 0 ? 0 : link.isIncoming ? 1 : held.of(link.other);
  };
  const size_t end = std::min(links->size(), first + count);
  std::partial_sort(links->begin() + first, links->begin() + end, links->end(),
                    [&](const Link& a, const Link& b) { return weightOf(a) > weightOf(b); });
  for (size_t i = first; i < end; ++i) view.rows.push_back(rowOfLink(look, (*links)[i], held));
  if (end == links->size()) return;
  const std::string kind = links->back().isIncoming ? "referrer" : "points at";
  view.rows.push_back(restRow(view.columns, links->size() - end,
                              [look, links, end, &held](const std::stop_token& /*stop*/) {
                                View rest = emptyLinkTable("more");
                                addLinks(look, links, end, kLinksOnPage, held, rest);
                                return rest;
                              }));
  view.rows.back().cells.front().text = kind;
}

View viewBytes(const SharedLook& look, Range block, const std::stop_token& /*stop*/) {
  constexpr uint64_t kMostBytes = 32 * kKiB;
  constexpr size_t kBytesOnLine = 16;
  std::vector<std::byte> bytes(std::min(block.size(), kMostBytes));
  if (!look->analysis().target().image->read(block.start, bytes))
    throw Error("the bytes at {} could not be read from the target.", hex(block.start));
  View view{.place = "bytes", .isContents = true};
  for (size_t first = 0; first < bytes.size(); first += kBytesOnLine) {
    std::string numbers;
    std::string characters;
    for (const unsigned char byte : asText(bytes).substr(first, kBytesOnLine)) {
      numbers += fmt::format("{}{:02x}", characters.size() % 8 == 0 ? "  " : " ", byte);
      characters += byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '.';
    }
    addText(fmt::format("{:04x}{:50}  {}", first, numbers, characters), view);
  }
  if (bytes.size() < block.size())
    addText(fmt::format("and {} more", formatBytes(block.size() - bytes.size())), view);
  return view;
}

class BlockViewer {
 public:
  BlockViewer(const SharedLook& look, Node node, const std::stop_token& stop)
      : look_(look),
        analysis_(look->analysis()),
        graph_(analysis_.graph()),
        held_(look->heldBytes(stop)),
        referrers_(look->referrers(stop)),
        node_(node) {}

  View view(std::optional<Address> address) && {
    const WhoBlock block = describeBlock(analysis_, node_, address, true);
    view_ = emptyLinkTable(hex(block.address));
    addSummary(block);
    addPages(block);
    addReferrers();
    for (const WhoField& field : block.fields.value_or(std::vector<WhoField>())) addField(field);
    addTargets();
    return std::move(view_);
  }

 private:
  void addSummary(const WhoBlock& block) {
    const LeakKindInfo& kind =
        kLeakKinds.at(static_cast<size_t>(analysis_.reachability().kindOf(node_)));
    addText(fmt::format("{}: {} in {}.", text::labelled(block.type, block.guessed),
                        formatBytes(block.bytes), block.zone),
            view_, Tone::Strong);
    if (block.state == "reachable") {
      addText("Holder: " + block.holder, view_);
    } else {
      addText(fmt::format("It is {} ({}).", kind.label, kind.meaning), view_,
              block.state == "lost" ? Tone::Bad : Tone::Warning);
    }
    if (!block.requested) return;
    addText(fmt::format(
                "{} from {}{}", counted(*block.requested, "byte"), block.call.value_or("malloc"),
                block.ageNanoseconds
                    ? " " + text::describeWhen(*block.ageNanoseconds, look_->header().target)
                    : ""),
            view_);
    for (std::string& line : describeFrames(block.stack)) addText(std::move(line), view_);
  }

  void addPages(const WhoBlock& block) {
    const Block whole = analysis_.heap().index[node_];
    view_.rows.push_back({{{"itself"},
                           {"(its bytes)"},
                           {},
                           bytesCell(held_.of(node_)),
                           addressCell(block.address),
                           {sampleText(analysis_, whole)}},
                          std::bind_front(viewBytes, look_, whole.range)});
    view_.rows.push_back({{{"path"}, {"(from its root)"}},
                          [look = look_, start = block.address](const std::stop_token& /*stop*/) {
                            return viewPathTo(look, start);
                          }});
  }

  void addReferrers() {
    constexpr size_t kReferrersListed = 4;
    const auto links = std::make_shared<std::vector<Link>>();
    for (const Node source : referrers_.of(node_)) {
      std::optional<Edge> best;
      for (const Edge& edge : graph_.edgesOf(source)) {
        if (edge.target == node_ && (!best || edge.isChosen != 0)) best = edge;
      }
      links->push_back({source, best.value(), true});
    }
    if (links->empty()) addText("Nothing points at it.", view_);
    addLinks(look_, links, 0, kReferrersListed, held_, view_);
  }

  void addField(const WhoField& field) {
    // A pointer that leads nowhere may be uninitialised, and have a piece of the program's data.
    const Address pointer = field.target.value_or(Address());
    const bool isWild = pointer && analysis_.target().regionAt(pointer) == nullptr;
    Row row{
        .cells = {{fmt::format("+{}", field.offset), field.offset},
                  {field.name},
                  {field.type + (field.elements ? ", " + counted(*field.elements, "element") : "")},
                  {},
                  !field.target || isWild ? Cell()
                  : pointer               ? addressCell(pointer)
                                          : Cell{"null"},
                  {isWild ? hex(pointer) : field.value.value_or("")}}};
    if (const auto target = analysis_.heap().index.find(pointer)) {
      const auto node = static_cast<Node>(target->number);
      const auto holdsIt = [&](const Edge& edge) {
        return edge.target == node && edge.isChosen != 0;
      };
      if (shownAsFields_.insert(node).second && std::ranges::any_of(graph_.edgesOf(node_), holdsIt))
        row.cells[3] = bytesCell(held_.of(node));
      row.open = blockOpener(look_, node, field.target);
      row.details = {"It points at " + field.targetType.value_or("a block")};
    }
    view_.rows.push_back(std::move(row));
  }

  void addTargets() {
    constexpr size_t kTargetsListed = 100;
    const auto links = std::make_shared<std::vector<Link>>();
    for (const Edge& edge : graph_.edgesOf(node_)) {
      if (!shownAsFields_.contains(edge.target)) links->push_back({edge.target, edge, false});
    }
    addLinks(look_, links, 0, kTargetsListed, held_, view_);
  }

  const SharedLook& look_;
  const Analysis& analysis_;
  const HeapGraph& graph_;
  const HeldBytes& held_;
  const ReferrerIndex& referrers_;
  Node node_;
  std::set<Node> shownAsFields_;
  View view_;
};

}  // namespace

Opener blockOpener(const SharedLook& look, Node block, std::optional<Address> address) {
  return [=](const std::stop_token& stop) { return BlockViewer(look, block, stop).view(address); };
}

View viewBlockNamed(const SharedLook& look, const std::string& word, const std::stop_token& stop) {
  const Analysis& analysis = look->analysis();
  if (!lowercase(word).starts_with("0x")) {
    WhoReport report;
    View view = blockOpener(look, lookUpName(analysis, word, report))(stop);
    view.text.insert(view.text.begin(), {report.what + ". One of them:"});
    return view;
  }
  const std::optional<uint64_t> number = parseNumber(word.substr(2), 16);
  if (!number) throw Error("'{}' is not an address.", word);
  const Address address{*number};
  const std::optional<Block> block = analysis.heap().index.find(address);
  if (!block) throw Error("{}.", WhoQuestion{address}.answer(analysis).what);
  return blockOpener(look, static_cast<Node>(block->number), address)(stop);
}

View viewPathTo(const SharedLook& look, Address address) {
  const Analysis& analysis = look->analysis();
  const WhoReport report = WhoQuestion{address}.answer(analysis);
  const WhoBlock& block = report.block.value();
  View view{
      .place = "path",
      .columns = {
          textColumn("from the root"), {"block", Column::Kind::Word}, textColumn("leads on by")}};
  addText(fmt::format("It retains {}, itself included: nothing else keeps those alive.",
                      text::describe({block.retainedBlocks, block.retained})),
          view);
  const HeapGraph& graph = analysis.graph();
  const auto nodeAt = [&](Address start) {
    return static_cast<Node>(analysis.heap().index.find(start).value().number);
  };
  const Node root = graph.holders()[graph.holderOf(nodeAt(address))].root;
  for (const WhoStep& step : report.path) {
    const std::string offset = step.pointer && step.address && step.count == 1
                                   ? fmt::format("+{}", *step.pointer - *step.address)
                                   : "";
    view.rows.push_back({{{text::labelled(step.name, step.guessed) +
                           (step.count > 1 ? " x " + formatCount(step.count) : "")},
                          step.address ? addressCell(*step.address) : Cell(),
                          {step.fieldName.value_or(offset)}},
                         step.address ? blockOpener(look, nodeAt(*step.address))
                                      : std::bind_front(viewHolder, look, graph.holderOf(root))});
  }
  return view;
}

}  // namespace memwalk::explore

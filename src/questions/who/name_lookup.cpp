#include "questions/who/name_lookup.hpp"

#include <map>
#include <set>

#include "analysis/holder_groups.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "graph/heap_graph.hpp"

namespace memwalk {
namespace {

constexpr size_t kMostHolders = 1000;

void keepLargest(std::vector<Group>& groups) {
  std::ranges::stable_sort(groups, std::greater(), &Group::bytes);
  groups.resize(std::min(groups.size(), kMostHolders));
}

// Some of the types that have blocks.
struct TypeChoice {
  std::vector<bool> isChosen;  // by number
  std::set<std::string> names;

  TypeChoice(const BlockTypes& types, Node blocks, auto matches) : isChosen(types.types().size()) {
    for (Node block = 0; block < blocks; ++block) isChosen[types.numberOf(block)] = true;
    for (size_t number = 0; number < isChosen.size(); ++number) {
      const Type& type = types.types()[number];
      isChosen[number] = isChosen[number] && matches(type);
      if (isChosen[number]) names.insert(type.ownName());
    }
  }
};

Node describeInstances(const Analysis& analysis, const BlockTypes& types, const TypeChoice& choice,
                       const std::string& name, WhoReport& report) {
  const HeapGraph& graph = analysis.graph();
  std::map<HolderNumber, std::pair<Tally, Node>> byHolder;  // with the first of them
  BlockIndex::Cursor cursor(analysis.heap().index);
  for (Node block = 0; block < graph.blocks(); ++block) {
    if (choice.isChosen[types.numberOf(block)])
      byHolder.try_emplace(graph.holderOf(block), Tally(), block)
          .first->second.first.add(cursor.seek(block).bytes);
  }

  std::map<Node, Tally> byRoot;
  for (const auto& [holder, found] : byHolder) byRoot[graph.holders()[holder].root] += found.first;
  for (Tally& all = report.instances.emplace(); const auto& [root, tally] : byRoot) {
    report.roots.push_back({tally, graph.root(root).name.text()});
    all += tally;
  }
  std::ranges::stable_sort(report.roots, std::greater(), &Group::bytes);
  for (const auto& [holder, found] : byHolder)
    report.holders.push_back({found.first, graph.pathOf(holder).text()});
  keepLargest(report.holders);
  report.what = fmt::format("{} in {} of {}", formatBytes(report.instances->bytes),
                            counted(report.instances->blocks, "block"), name);

  const auto rank = [&](const auto& entry) {
    return std::pair(byRoot[graph.holders()[entry.first].root].bytes, entry.second.first.bytes);
  };
  return std::ranges::max_element(byHolder, {}, rank)->second.second;
}

// Of the holders that `matches`, the one that holds the most.
std::optional<HolderNumber> findLargest(const HeapGraph& graph, auto matches) {
  const std::span<const Holder> holders = graph.holders();
  std::optional<HolderNumber> largest;
  for (HolderNumber number = 0; number < holders.size(); ++number) {
    if (matches(number) &&
        (!largest || holders[number].total.bytes > holders[*largest].total.bytes))
      largest = number;
  }
  return largest;
}

// A global may go by its bare name, and a path may lack the line numbers of its frames.
std::optional<HolderNumber> findByPath(const HeapGraph& graph, const std::string& wanted) {
  std::vector<bool> leadsThere(graph.holders().size());
  return findLargest(graph, [&](HolderNumber number) {
    const Holder& holder = graph.holders()[number];
    const NamedRoot& root = graph.root(holder.root);
    if (root.edges.empty() || (holder.parent != kNoHolder && !leadsThere[holder.parent]))
      return false;
    const Path path = graph.pathToStartOf(number);
    Path bare = path;
    if (bare.steps.front().kind == Step::Kind::Global) bare.steps.front().scope.clear();
    const std::array texts = {path.text(), path.stable().text(), graph.pathOf(number).text(),
                              bare.text(),
                              holder.parent == kNoHolder ? root.name.name : path.text()};
    leadsThere[number] =
        std::ranges::any_of(texts, [&](const std::string& text) { return wanted.find(text) <= 1; });
    return std::ranges::count(texts, wanted) != 0;
  });
}

std::optional<HolderNumber> findByField(const HeapGraph& graph, const std::string& wanted) {
  return findLargest(graph, [&](HolderNumber number) {
    const std::optional<uint32_t> label = LabelTable::numberOf(graph.holders()[number].label);
    return label && graph.labels()[*label].name == wanted;
  });
}

Node describeHeld(const Analysis& analysis, HolderNumber number, WhoReport& report) {
  const HeapGraph& graph = analysis.graph();
  const Holder& holder = graph.holders()[number];
  const NamedRoot& root = graph.root(holder.root);
  report.instances = holder.total;
  report.roots = {{holder.total, root.name.text()}};
  for (HolderNumber child = number + 1; child < graph.holders().size(); ++child) {
    if (graph.holders()[child].parent == number && graph.holders()[child].total.blocks != 0)
      report.holders.push_back(describeHolder(analysis, child));
  }
  if (!report.holders.empty() && holder.own.blocks != 0)
    report.holders.push_back({holder.own, graph.pathOf(number).text()});
  keepLargest(report.holders);
  const std::string path = graph.pathToStartOf(number).text();
  report.what = holder.total.blocks == 0
                    ? fmt::format("{} leads to a block that has another holder", path)
                    : fmt::format("{} in {} is held by {}", formatBytes(holder.total.bytes),
                                  counted(holder.total.blocks, "block"), path);
  return holder.example != kNoNode ? holder.example : root.edges.front().target;
}

}  // namespace

Node lookUpName(const Analysis& analysis, const std::string& name, WhoReport& report) {
  const HeapGraph& graph = analysis.graph();
  const BlockTypes& types = analysis.types();
  const TypeChoice exact(types, graph.blocks(), [&](const Type& type) {
    return type.baseName() == name || type.ownName() == name || type.elementName == name ||
           type.name == "struct " + name;
  });
  if (!exact.names.empty()) return describeInstances(analysis, types, exact, name, report);
  if (const auto holder = findByPath(graph, name)) return describeHeld(analysis, *holder, report);

  const TypeChoice partly(types, graph.blocks(), [&](const Type& type) {
    return lowercase(type.ownName()).find(lowercase(name)) != std::string::npos;
  });
  if (partly.names.size() == 1)
    return describeInstances(analysis, types, partly, *partly.names.begin(), report);
  if (const auto holder = findByField(graph, name)) return describeHeld(analysis, *holder, report);
  if (!partly.names.empty()) {
    std::vector<std::string> quoted;
    for (const std::string& each : partly.names) quoted.push_back("'" + each + "'");
    throw Error("'{}' could be {}. Name one.", name, listed(quoted, 6));
  }

  const BlockTypes withHolders = analysis.findTypes({.withHolders = true});
  const TypeChoice full(withHolders, graph.blocks(),
                        [&](const Type& type) { return type.fullName() == name; });
  if (!full.names.empty()) return describeInstances(analysis, withHolders, full, name, report);
  throw Error(
      "no type, global or path is named '{}'. memwalk heap --by type lists the types, and --by "
      "retainer the paths.",
      name);
}

}  // namespace memwalk

#include "graph/named_roots.hpp"

#include <absl/container/btree_set.h>
#include <fmt/core.h>

#include <map>

namespace memwalk {
namespace {

// An edge, and where the root has its pointer.
struct RootPointers {
  std::vector<Edge> edges;
  std::vector<Address> places;  // null if the word was encoded, or is not in memory
};

class RootNamer {
 public:
  RootNamer(const TypedEdges& typed, const EdgeReader& reader, Symbolizer& symbolizer)
      : typed_(typed),
        reader_(reader),
        symbolizer_(symbolizer),
        wordBytes_(reader.image().wordBytes()),
        scanner_(reader.image(), reader.index(),
                 [this](std::span<const Link> links) { note(links); }, {.withOffsets = true}) {}

  void add(const NamedVariable& variable) {
    const std::optional<Block> block = reader_.index().find(variable.value);
    if (!block) return;
    const auto node = static_cast<Node>(block->number);
    if (variable.mayBeStale && reader_.objects().unexplained(node) == 0) return;
    const auto [known, isNew] = variables_.try_emplace(variable.name, named_.size());
    if (isNew)
      named_.push_back({variable.name, variable.isOfThread ? Hold::TypedThread : Hold::TypedGlobal,
                        variable.family, variable.isAlwaysSummed});
    named_[known->second].edges.emplace_back(node, variable.label, Strength::Typed);
  }

  // Threads that are at one place in one function share its variables' names.
  void add(const TypedPointers::Variable& variable) {
    const auto [known, isNew] = variables_.try_emplace(variable.name, named_.size());
    const bool isLocal = variable.name.kind == Step::Kind::Local;
    const Hold typed = isLocal ? Hold::TypedThread : Hold::TypedGlobal;
    const Hold scanned = isLocal ? Hold::Thread : Hold::Global;
    if (isNew) named_.push_back({variable.name, typed_.areNamesOnly() ? scanned : typed});
    NamedRoot& named = named_[known->second];
    for (const auto& [place, value, label, role] : variable.pointers) {
      const std::optional<Block> block = reader_.index().find(value);
      if (!block) continue;
      const auto target = static_cast<Node>(block->number);
      typed_.name(named.edges.emplace_back(target, label, Strength::Conservative), label, role);
      typedPlaces_.insert(place);
      if (isLocal) valuesOfLocals_.insert(target);
    }
    if (variable.memory.empty()) return;
    named.memory.push_back(variable.memory);
    typedMemory_.try_emplace(variable.memory.end, variable.memory.start, known->second);
  }

  void add(const Root& root) {
    scan(root);
    if (root.kind == Root::Kind::Data) return addVariables(root);
    for (const BlockNumber block : root.blocks)
      found_.edges.emplace_back(static_cast<Node>(block), Label::value(), Strength::Conservative);
    if (found_.edges.empty()) return;
    const Step name = nameOf(root);
    if (named_.empty() || named_.back().name != name) named_.push_back({name, holdOf(root)});
    for (Edge edge : found_.edges) {
      edge.setLabel(Label::value());
      named_.back().edges.push_back(edge);
    }
    named_.back().memory.insert(named_.back().memory.end(), root.memory.begin(), root.memory.end());
  }

  std::vector<NamedRoot> take() && { return std::move(named_); }

 private:
  static Hold holdOf(const Root& root) {
    return root.kind == Root::Kind::Mapping       ? Hold::Global
           : root.kind == Root::Kind::Intentional ? Hold::Intentional
                                                  : Hold::Thread;
  }

  static Step nameOf(const Root& root) {
    constexpr Step::Kind kOther = Step::Kind::Other;
    switch (root.kind) {
      case Root::Kind::Stack:
        return {.kind = Step::Kind::Stack, .number = static_cast<uint64_t>(root.thread)};
      case Root::Kind::Registers: return {kOther, "a thread's registers"};
      case Root::Kind::Kernel: return {kOther, "the kernel, for epoll, a timer or io_uring"};
      case Root::Kind::Library: return {kOther, "the C library or an allocator"};
      case Root::Kind::Uncollectable: return {kOther, "uncollectable objects"};
      case Root::Kind::Intentional: return {kOther, "kept on purpose"};
      case Root::Kind::Data: return {kOther, "data of " + root.name};
      case Root::Kind::Mapping: break;
    }
    return {kOther, root.name};
  }

  // A link's source is the address at which its piece of memory begins.
  void scan(const Root& root) {
    root_ = &root;
    found_ = {};
    scanner_.scan(Bytes(root.words), 0);
    for (const Range range : root.memory) {
      for (const Extent& extent : reader_.image().extentsIn(range)) {
        const Range part = extent.range.clippedTo({range.start.alignedUp(wordBytes_), range.end});
        scanner_.scan(extent.bytes(part), part.start.value);
      }
    }
    scanner_.finish();
  }

  void note(std::span<const Link> links) {
    for (const Link& link : links) {
      const std::optional<Edge> edge = reader_.edgeOf(link, *root_);
      const bool hasPlace = link.source != 0 && link.offset != Link::kUnknownOffset;
      const Address place{hasPlace ? link.source + link.offset : 0};
      if (!edge || giveToTypedVariable(*edge, place)) continue;
      found_.edges.push_back(*edge);
      if (root_->kind == Root::Kind::Data) found_.places.push_back(place);
    }
  }

  // Returns whether the word belongs to one. A thread has many copies of its locals' values.
  bool giveToTypedVariable(Edge edge, Address place) {
    const auto variable = typedMemory_.upper_bound(place);
    if (variable == typedMemory_.end() || place < variable->second.first)
      return root_->isOfThread() && valuesOfLocals_.contains(edge.target);
    if (typedPlaces_.contains(place)) return true;
    edge.setLabel(Label::atOffset(place - variable->second.first));
    typed_.demote(edge, Strength::Incidental);
    named_[variable->second.second].edges.push_back(edge);
    return true;
  }

  // The ends of a list or a tree are of one type, and a hash table's two pointers are a word apart.
  bool belongTogether(size_t first, size_t second) const {
    const Edge a = found_.edges[first];
    const Edge b = found_.edges[second];
    if (a.label() == Label::element() && b.label() == Label::element() && second - first == 1 &&
        reader_.types().numberOf(a.target) == reader_.types().numberOf(b.target))
      return true;
    const Type& typeOfA = reader_.types().of(a.target);
    const Type& typeOfB = reader_.types().of(b.target);
    const uint64_t distance = found_.places[second] - found_.places[first];
    if (distance == 2 * wordBytes_)
      return typeOfA.kind == Type::Kind::HashBuckets && typeOfB.kind == Type::Kind::LinkedNode;
    return distance == wordBytes_ &&
           (a.target == b.target ||
            (&typeOfA == &typeOfB && typeOfA.sizeClass.value_or(0) <= 4 * kKiB));
  }

  // Takes the pointers from `first` on that are one variable's. Returns the position after them.
  size_t addVariable(const Root& root, size_t first) {
    const std::vector<Address>& places = found_.places;
    const Module& module = *root.module;
    const std::optional<Variable> variable = symbolizer_.variableAt(module, places[first]);
    size_t end = first + 1;
    while (end < places.size() && places[end] &&
           (variable
                ? variable->range.contains(places[end])
                : belongTogether(end - 1, end) && !symbolizer_.variableAt(module, places[end])))
      ++end;

    const Address start = variable ? variable->range.start : places[first];
    NamedRoot& named =
        named_.emplace_back(NamedRoot{variable ? Step{Step::Kind::Symbol, variable->name, root.name}
                                               : Step{.kind = Step::Kind::ModuleOffset,
                                                      .scope = root.name,
                                                      .number = start.value - module.bias},
                                      Hold::Global});
    for (size_t i = first; i < end; ++i)
      named.edges.emplace_back(found_.edges[i]).setLabel(Label::atOffset(places[i] - start));
    reader_.findElements(named.edges);
    named.memory = {{start, places[end - 1] + wordBytes_}};
    return end;
  }

  void addVariables(const Root& root) {
    reader_.findElements(found_.edges);
    NamedRoot encoded{.name = nameOf(root),
                      .hold = Hold::Global,
                      .memory = {root.memory.begin(), root.memory.end()}};
    for (size_t next = 0; next < found_.edges.size();) {
      if (found_.places[next]) {
        next = addVariable(root, next);
      } else {
        encoded.edges.emplace_back(found_.edges[next++]).setLabel(Label::value());
      }
    }
    if (!encoded.edges.empty()) named_.push_back(std::move(encoded));
  }

  const TypedEdges& typed_;
  const EdgeReader& reader_;
  Symbolizer& symbolizer_;
  unsigned wordBytes_;
  LinkScanner scanner_;
  const Root* root_ = nullptr;  // that is being scanned
  RootPointers found_;
  std::vector<NamedRoot> named_;
  std::map<Step, size_t> variables_;  // their positions there
  std::map<Address, std::pair<Address, size_t>>
      typedMemory_;  // by end: the start, and that position
  absl::btree_set<Address> typedPlaces_;
  absl::btree_set<Node> valuesOfLocals_;
};

}  // namespace

std::vector<NamedRoot> nameRoots(const Roots& roots, const ObjectModels& models,
                                 const TypedEdges& typed, const EdgeReader& reader,
                                 Symbolizer& symbolizer) {
  RootNamer namer(typed, reader, symbolizer);
  for (const auto& model : models) {
    for (const NamedVariable& variable : model->findVariables()) namer.add(variable);
  }
  for (const TypedPointers::Variable& variable : typed.variables()) namer.add(variable);
  // Of two variables that lead to one block, the program's names it before a library's.
  const auto isOfProgram = [](const Root& root) {
    return root.module != nullptr && root.module->isMain;
  };
  for (const bool ofProgram : {true, false}) {
    for (const Root& root : roots.list) {
      if (isOfProgram(root) == ofProgram) namer.add(root);
    }
  }
  return std::move(namer).take();
}

}  // namespace memwalk

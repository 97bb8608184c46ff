#include "questions/heap/object_graph.hpp"

#include "graph/heap_graph.hpp"
#include "report/object_graph.hpp"

namespace memwalk {
namespace {

// Its names are those of the roots, then the types, and then the fields.
class TypedGraph final : public ObjectGraph {
 public:
  explicit TypedGraph(std::shared_ptr<const Analysis> analysis)
      : analysis_(std::move(analysis)), graph_(analysis_->graph()), types_(analysis_->types()) {
    for (Node node = graph_.blocks(); node < graph_.nodes(); ++node) {
      if (!graph_.edgesOf(node).empty()) roots_.push_back(node);
    }
  }

  std::vector<std::string> names() const override {
    std::vector<std::string> all;
    for (const Node root : roots_) all.push_back(graph_.root(root).name.text());
    for (const Type& type : types_.types())
      all.push_back(type.ownName() + (type.guessed ? "?" : ""));
    for (uint32_t number = 0; number < graph_.labels().size(); ++number) {
      const Step& step = graph_.labels()[number];
      all.push_back(step.kind == Step::Kind::Field ? step.name : step.text());
    }
    return all;
  }

  uint64_t rootCount() const override { return roots_.size(); }

  void forEachObject(const std::function<void(const Object&)>& visit) const override {
    uint32_t name = 0;
    for (const Node root : roots_) visit({name++, 0, graph_.edgesOf(root).size()});
    analysis_->heap().index.forEach(0, graph_.blocks(), [&](const Block& block) {
      visit({name + types_.numberOf(block.number), block.bytes,
             graph_.edgesOf(static_cast<Node>(block.number)).size()});
    });
  }

  void forEachPointer(const std::function<void(const Pointer&)>& visit) const override {
    const auto firstField = static_cast<uint32_t>(roots_.size() + types_.types().size());
    uint64_t from = 0;
    const auto visitEdgesOf = [&](Node source) {
      for (const Edge& edge : graph_.edgesOf(source)) {
        const std::optional<uint32_t> field = LabelTable::numberOf(edge.label());
        visit({from, roots_.size() + edge.target, graph_.isHolding(source, edge),
               field ? std::optional(firstField + *field) : std::nullopt});
      }
      ++from;
    };
    std::ranges::for_each(roots_, visitEdgesOf);
    for (Node block = 0; block < graph_.blocks(); ++block) visitEdgesOf(block);
  }

 private:
  std::shared_ptr<const Analysis> analysis_;
  const HeapGraph& graph_;
  const BlockTypes& types_;
  std::vector<Node> roots_;  // that point anywhere
};

}  // namespace

std::shared_ptr<const ObjectGraph> makeObjectGraph(std::shared_ptr<const Analysis> analysis) {
  return std::make_shared<TypedGraph>(std::move(analysis));
}

}  // namespace memwalk

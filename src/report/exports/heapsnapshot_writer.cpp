#include <fmt/compile.h>

#include <nlohmann/json.hpp>
#include <ostream>

#include "base/address.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "report/object_graph.hpp"

// Chrome DevTools reads it with a scanner of its own, which needs the keys in this order.
namespace memwalk {
namespace {

constexpr std::string_view kSnapshotMeta =
    R"({"node_fields":["type","name","id","self_size","edge_count","trace_node_id","detachedness"],)"
    R"("node_types":[["hidden","array","string","object","code","closure","regexp","number",)"
    R"("native","synthetic","concatenated string","sliced string","symbol","bigint",)"
    R"("object shape"],"string","number","number","number","number","number"],)"
    R"("edge_fields":["type","name_or_index","to_node"],)"
    R"("edge_types":[["context","element","property","internal","hidden","shortcut","weak"],)"
    R"("string_or_number","node"]})";
constexpr uint64_t kNodeFields = 7;
enum NodeType { kNativeNode = 8, kSyntheticNode = 9 };
enum EdgeType { kElementEdge = 1, kPropertyEdge = 2, kWeakEdge = 6 };

// The format's own two nodes, and these three strings, come before the graph's.
constexpr uint64_t kOwnNodes = 2;
constexpr std::array kOwnStrings = {"", "(GC roots)", "less sure"};

// The numbers of one JSON array.
class NumberRows {
 public:
  explicit NumberRows(std::ostream& out) : out_(out) {}

  void node(NodeType type, uint64_t name, uint64_t bytes, uint64_t edges) {
    const uint64_t id = 2 * rows_ + 1;
    fmt::format_to(startRow(), FMT_COMPILE("{},{},{},{},{},0,0\n"), +type, name, id,
                   std::min<uint64_t>(bytes, UINT32_MAX), edges);
  }
  void edge(EdgeType type, uint64_t nameOrIndex, uint64_t to) {
    fmt::format_to(startRow(), FMT_COMPILE("{},{},{}\n"), +type, nameOrIndex, to * kNodeFields);
  }
  void flush() {
    out_.write(buffer_.data(), static_cast<std::streamsize>(buffer_.size()));
    buffer_.clear();
  }

 private:
  fmt::appender startRow() {
    if (buffer_.size() > 64 * kKiB) flush();
    if (rows_++ != 0) buffer_.push_back(',');
    return fmt::appender(buffer_);  // NOLINT(modernize-return-braced-init-list): it is explicit
  }

  std::ostream& out_;
  fmt::memory_buffer buffer_;
  uint64_t rows_ = 0;
};

void writeSnapshotNodes(const ObjectGraph& graph, std::ostream& out) {
  NumberRows rows(out);
  rows.node(kSyntheticNode, 0, 0, 1);
  rows.node(kSyntheticNode, 1, 0, graph.rootCount());
  uint64_t position = 0;
  graph.forEachObject([&](const ObjectGraph::Object& object) {
    rows.node(position++ < graph.rootCount() ? kSyntheticNode : kNativeNode,
              kOwnStrings.size() + object.name, object.bytes, object.pointers);
  });
  rows.flush();
}

// A pointer that does not hold its block is weak, so that DevTools finds our retained sizes.
void writeSnapshotEdges(const ObjectGraph& graph, std::ostream& out) {
  NumberRows rows(out);
  rows.edge(kElementEdge, 1, 1);
  for (uint64_t root = 0; root < graph.rootCount(); ++root)
    rows.edge(kElementEdge, root, kOwnNodes + root);
  uint64_t from = UINT64_MAX;
  uint64_t index = 0;
  graph.forEachPointer([&](const ObjectGraph::Pointer& pointer) {
    index = std::exchange(from, pointer.from) == pointer.from ? index + 1 : 0;
    const EdgeType type = !pointer.holds ? kWeakEdge : pointer.name ? kPropertyEdge : kElementEdge;
    const uint64_t nameOrIndex = pointer.name    ? kOwnStrings.size() + *pointer.name
                                 : pointer.holds ? index
                                                 : kOwnStrings.size() - 1;
    rows.edge(type, nameOrIndex, kOwnNodes + pointer.to);
  });
  rows.flush();
}

}  // namespace

void writeHeapSnapshot(const ObjectGraph& graph, std::ostream& out) {
  uint64_t nodes = kOwnNodes;
  uint64_t edges = 1 + graph.rootCount();
  graph.forEachObject([&](const ObjectGraph::Object& object) {
    ++nodes;
    edges += object.pointers;
  });
  out << R"({"snapshot":{"meta":)" << kSnapshotMeta << R"(,"node_count":)" << nodes
      << R"(,"edge_count":)" << edges << ",\"trace_function_count\":0},\n\"nodes\":[";
  writeSnapshotNodes(graph, out);
  out << "],\n\"edges\":[";
  writeSnapshotEdges(graph, out);
  nlohmann::json strings = kOwnStrings;
  for (const std::string& name : graph.names()) strings.push_back(validUtf8(name));
  out << "],\n\"trace_function_infos\":[],\n\"trace_tree\":[],\n\"samples\":[],\n\"locations\":[],"
         "\n"
      << "\"strings\":" << strings.dump(-1, ' ', true) << "}\n";
}

}  // namespace memwalk

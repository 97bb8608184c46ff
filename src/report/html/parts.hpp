#pragma once

#include <map>
#include <span>

#include "report/formats.hpp"
#include "report/html/page.hpp"
#include "report/rows.hpp"

namespace memwalk::html {

// Cuts the lists of one page, and remembers whether it had to.
class RowLimit {
 public:
  RowLimit(const Presentation& wanted, size_t top)
      : presentation_{top, false, wanted.listRegions} {}

  // What the user asked for, with this limit as its `top`.
  const Presentation& presentation() const { return presentation_; }
  size_t top() const { return presentation_.mostRows(); }

  // How many of so many rows to show.
  size_t shown(size_t rows) {
    hasCut_ = hasCut_ || rows > top();
    return std::min(rows, top());
  }
  template <class Row>
  std::span<const Row> first(const std::vector<Row>& rows) {
    return std::span(rows).first(shown(rows.size()));
  }
  bool hasCut() const { return hasCut_; }

 private:
  Presentation presentation_;
  bool hasCut_ = false;
};

// Makes a headline of a text report's conclusion: a capital first, and no full stop.
std::string headline(std::string conclusion);

Part section(std::string title, std::string_view explanation, std::vector<Part> parts);
Part paragraph(Tone tone, std::string text);
Part card(Tone tone, std::string text, std::vector<std::string> commands = {});
// An empty part if it has no rows.
Part table(Table table);
// The same, under a title.
Part tableSection(std::string title, std::string_view explanation, Table rows);

// A name from the target, cut if it is very long and marked if it is a guess.
std::string label(const std::string& name, bool guessed = false);
Cell number(std::optional<uint64_t> value);
Cell change(int64_t value);
Cell bar(double value, Colour colour = Colour::Used);
// A column of each row's share of `whole`, which also counts the rows that were cut.
Column shareOf(uint64_t whole);
// `text`, with the stack folded under it if there is one.
Cell withStack(std::string text, std::span<const Frame> stack);

// A C++ function's full name could fill the screen, so it loses its arguments.
std::string frameLabel(const Frame& frame);

// Builds a flame graph by adding up paths.
class FlameBuilder {
 public:
  explicit FlameBuilder(uint64_t totalBytes) : nodes_{{.name = "all", .bytes = totalBytes}} {}

  static constexpr size_t kRoot = 0;
  // Returns the child of that name, for the next step of the path.
  size_t add(size_t parent, const std::string& name, uint64_t bytes, bool isAlarming = false);
  void addStack(std::span<const Frame> stack, uint64_t bytes);
  // What the paths leave of the total becomes a box named "others". An empty part if the total is
  // 0.
  Part finish();

 private:
  struct Node {
    std::string name;
    uint64_t bytes = 0;
    bool isAlarming = false;
    std::map<std::string, size_t> children;
  };

  std::vector<Node> nodes_;
};

}  // namespace memwalk::html

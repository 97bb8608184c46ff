#pragma once

#include <map>
#include <span>

#include "report/crash_rows.hpp"
#include "report/html/page.hpp"
#include "report/rows.hpp"

namespace memwalk::html {

// Cuts the lists of one page, and remembers whether it had to.
class RowLimit {
 public:
  explicit RowLimit(size_t top) : top_(top) {}

  template <class Row>
  std::span<const Row> first(const std::vector<Row>& rows) {
    hasCut_ = hasCut_ || rows.size() > top_;
    return std::span(rows).first(std::min(rows.size(), top_));
  }
  bool hasCut() const { return hasCut_; }

 private:
  size_t top_;
  bool hasCut_ = false;
};

// Makes a headline of a text report's conclusion: a capital first, and no full stop.
std::string headline(std::string conclusion);

Part section(std::string title, std::string_view explanation, std::vector<Part> parts);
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
// `text`, with the stack folded under it if there is one.
Cell withStack(std::string text, std::span<const Frame> stack);

// A C++ function's full name could fill the screen, so it loses its arguments.
std::string frameLabel(const Frame& frame);
Part threadSection(uint64_t thread, std::span<const Frame> stack);
// How it died, and the damage in its heap. Nothing if there is neither.
void addCrashParts(const std::optional<DeathReport>& death, std::span<const DamageReport> damage,
                   std::vector<Part>& parts);

// Builds a flame graph by adding up paths.
class FlameBuilder {
 public:
  explicit FlameBuilder(uint64_t totalBytes) : nodes_{{.name = "all", .bytes = totalBytes}} {}

  static constexpr size_t kRoot = 0;
  // Returns the child of that name, for the next step of the path.
  size_t add(size_t parent, const std::string& name, uint64_t bytes, bool isAlarming = false);
  void addStack(std::span<const Frame> stack, uint64_t bytes);
  // An empty part if the total is 0.
  Part finish() const;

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

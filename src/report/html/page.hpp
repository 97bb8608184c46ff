#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "report/enum_names.hpp"

namespace memwalk::html {

// All that the page's script is given. The script knows no verb: it draws these parts, sorts and
// filters tables, and zooms flame graphs. tools/page_types.cpp makes its types from this file.

// The names of these two are classes in page.css.
enum class Tone { Plain, Faint, Good, Bad, Caution, Alarm };
constexpr auto namesOf(Tone /*any*/) {
  return enumNames("", "faint", "good", "bad", "caution", "alarm");
}

enum class Colour { Used, Partly, Pinned, Free, Returned, Other, Growth, Shrinkage };
constexpr auto namesOf(Colour /*any*/) {
  return enumNames("used", "partly", "pinned", "free", "returned", "other", "growth", "shrinkage");
}

// How a column's cells are drawn.
enum class CellKind {
  Text,
  Word,  // text that is never wrapped
  Remark,
  Address,
  Number,  // its text is shown, and its value is sorted by
  Size,    // in bytes
  Count,
  ChangeInBytes,
  ChangeInCount,
  Bar,
  Share,  // a bar, and its value as a percentage of the column's `whole`
};
constexpr auto namesOf(CellKind /*any*/) {
  return enumNames("text", "word", "remark", "address", "number", "bytes", "count",
                   "change in bytes", "change in count", "bar", "share");
}

struct Paragraph {
  Tone tone = Tone::Plain;
  std::string text;

  static void jsonFields(auto& self, auto& field) {
    field("tone", self.tone);
    field("text", self.text);
  }
};

// A paragraph in a box.
struct Card {
  Tone tone = Tone::Plain;
  std::string text;
  std::vector<std::string> commands;

  static void jsonFields(auto& self, auto& field) {
    field("tone", self.tone);
    field("text", self.text);
    field("commands", self.commands);
  }
};

struct StackLine {
  std::string name;
  std::optional<std::string> place;

  static void jsonFields(auto& self, auto& field) {
    field("name", self.name);
    field.ifSet("place", self.place);
  }
};

// A column sorts by `value`, or else by `text`. A missing figure has neither.
struct Cell {
  std::optional<std::string> text;
  std::optional<double> value;
  std::optional<Colour> colour;                 // of a bar
  std::optional<std::vector<StackLine>> stack;  // folded under the text
  std::optional<std::string> note;
  std::optional<std::string> contents;  // a sample of the target's memory
  // In a row's first cell, these make a tree of a table: the row belongs to the last one above it
  // with a lesser depth.
  std::optional<uint64_t> depth;
  std::optional<bool> isOpen;  // the rows that belong to it are shown at first

  static void jsonFields(auto& self, auto& field) {
    field.ifSet("text", self.text);
    field.ifSet("value", self.value);
    field.ifSet("colour", self.colour);
    field.ifSet("stack", self.stack);
    field.ifSet("note", self.note);
    field.ifSet("contents", self.contents);
    field.ifSet("depth", self.depth);
    field.ifSet("is_open", self.isOpen);
  }
};

struct Column {
  std::string title;  // empty if it cannot be sorted by
  CellKind kind = CellKind::Text;
  std::optional<double> whole;  // the value of a full bar, if not the largest in the column

  static void jsonFields(auto& self, auto& field) {
    field("title", self.title);
    field("kind", self.kind);
    field.ifSet("whole", self.whole);
  }
};

struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
  std::vector<std::vector<Cell>> sums;  // such as "others"; never sorted

  static void jsonFields(auto& self, auto& field) {
    field("columns", self.columns);
    field("rows", self.rows);
    field("sums", self.sums);
  }
};

struct FlameBox {
  std::string name;
  uint64_t depth = 0;
  uint64_t bytes = 0;  // with all below it
  std::optional<bool> isAlarming;

  static void jsonFields(auto& self, auto& field) {
    field("name", self.name);
    field("depth", self.depth);
    field("bytes", self.bytes);
    field.ifSet("is_alarming", self.isAlarming);
  }
};

// A piece of a bar that is divided by size.
struct Segment {
  std::string label;
  uint64_t bytes = 0;
  Colour colour = Colour::Other;

  static void jsonFields(auto& self, auto& field) {
    field("label", self.label);
    field("bytes", self.bytes);
    field("colour", self.colour);
  }
};

struct LegendKey {
  Colour colour = Colour::Other;
  std::string label;

  static void jsonFields(auto& self, auto& field) {
    field("colour", self.colour);
    field("label", self.label);
  }
};

// Memory in address order, as squares.
struct Grid {
  std::string title;
  uint64_t cellBytes = 0;
  std::string cells;  // a digit for each: its position in `keys`
  std::vector<LegendKey> keys;

  static void jsonFields(auto& self, auto& field) {
    field("title", self.title);
    field("cell_bytes", self.cellBytes);
    field("cells", self.cells);
    field("keys", self.keys);
  }
};

// The time for which something was in one place. Times are in nanoseconds.
struct Lifetime {
  std::string label;
  Colour colour = Colour::Used;
  uint64_t from = 0;
  uint64_t until = 0;

  static void jsonFields(auto& self, auto& field) {
    field("label", self.label);
    field("colour", self.colour);
    field("from", self.from);
    field("until", self.until);
  }
};

// One place, and what was in it, in turn.
struct Lane {
  std::string label;
  std::vector<Lifetime> boxes;

  static void jsonFields(auto& self, auto& field) {
    field("label", self.label);
    field("boxes", self.boxes);
  }
};

struct LifetimeChart {
  uint64_t start = 0;
  uint64_t end = 0;
  std::vector<Lane> lanes;

  static void jsonFields(auto& self, auto& field) {
    field("start", self.start);
    field("end", self.end);
    field("lanes", self.lanes);
  }
};

// An amount of memory over time.
struct Curve {
  std::string label;
  Colour colour = Colour::Used;
  std::vector<uint64_t> nanoseconds;
  std::vector<uint64_t> bytes;  // at each of those times

  static void jsonFields(auto& self, auto& field) {
    field("label", self.label);
    field("colour", self.colour);
    field("nanoseconds", self.nanoseconds);
    field("bytes", self.bytes);
  }
};

struct Part;

struct Section {
  std::string title;
  std::string explanation;
  std::vector<Part> parts;

  static void jsonFields(auto& self, auto& field) {
    field("title", self.title);
    field("explanation", self.explanation);
    field("parts", self.parts);
  }
};

// At most one member is set. An empty part draws nothing.
struct Part {
  std::optional<Section> section;
  std::optional<Paragraph> paragraph;
  std::optional<Card> card;
  std::optional<Table> table;
  std::optional<std::vector<StackLine>> stack;
  std::optional<std::vector<FlameBox>> flame;  // depth first, from one root
  std::optional<std::vector<Segment>> segments;
  std::optional<std::vector<LegendKey>> legend;
  std::optional<Grid> grid;
  std::optional<LifetimeChart> lifetimes;
  std::optional<std::vector<Curve>> curves;

  static void jsonFields(auto& self, auto& field) {
    field.ifSet("section", self.section);
    field.ifSet("paragraph", self.paragraph);
    field.ifSet("card", self.card);
    field.ifSet("table", self.table);
    field.ifSet("stack", self.stack);
    field.ifSet("flame", self.flame);
    field.ifSet("segments", self.segments);
    field.ifSet("legend", self.legend);
    field.ifSet("grid", self.grid);
    field.ifSet("lifetimes", self.lifetimes);
    field.ifSet("curves", self.curves);
  }
};

struct Page {
  std::string subject;  // what the report is about
  std::string headline;
  Tone tone = Tone::Plain;
  std::vector<Part> parts;
  std::string command;  // set by writeHtml

  static void jsonFields(auto& self, auto& field) {
    field("subject", self.subject);
    field("headline", self.headline);
    field("tone", self.tone);
    field("parts", self.parts);
    field("command", self.command);
  }
};

}  // namespace memwalk::html

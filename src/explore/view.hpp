#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "report/text/page.hpp"

// What one screen shows, as plain values. Its strings are raw: they are made safe as they are
// drawn.
namespace memwalk::explore {

using text::Tone;

struct Cell {
  std::string text;
  std::optional<int64_t> number;  // what it sorts by
};

struct Column {
  enum class Kind {
    Number,
    Bar,  // a number with a bar beside it
    Text,
    Address,
    Contents,  // of the target's memory: hidden until they are asked for
  };
  std::string title;
  Kind kind = Kind::Number;
  bool givesWayToContents = false;  // on a screen that is too narrow for both
};

struct View;
// Asks the analysis, so only the worker calls it.
using Opener = std::function<View(const std::stop_token&)>;

struct Row {
  std::vector<Cell> cells;
  Opener open;                       // empty if there is nothing inside
  std::vector<std::string> details;  // shown while the cursor is on it
  Tone tone = Tone::Plain;
  std::optional<pid_t> process;  // entering it explores this process
  bool isRest = false;           // it stands for the rows that did not fit, and stays last
};

struct Paragraph {
  std::string text;
  Tone tone = Tone::Plain;
};

// A table below some text. With no columns, it is a page of text.
struct View {
  std::string place;  // its part of the path
  std::vector<Paragraph> text;
  std::vector<Column> columns;
  std::vector<Row> rows;
  bool isSortedByBar = true;  // to begin with; or else the rows keep their order
  bool isHolder = false;      // `place` includes that of the holder above it
  bool isContents = false;    // all of `text` is
  size_t linesForDetails = 1;
};

}  // namespace memwalk::explore

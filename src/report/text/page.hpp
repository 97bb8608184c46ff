#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "base/footprint.hpp"
#include "report/formats.hpp"
#include "report/header.hpp"
#include "report/rows.hpp"

namespace memwalk::text {

enum class Tone { Plain, Strong, Quiet, Good, Bad, Warning };

struct Column {
  enum class Align { Left, Right };
  std::string title;
  Align align = Align::Right;
  size_t widest = SIZE_MAX;  // a longer cell loses its start
};
inline Column left(std::string title, size_t widest = SIZE_MAX) {
  return {std::move(title), Column::Align::Left, widest};
}

struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;
};

// Lays a report out in 80 columns. All text goes through here, and is made printable on the way.
class Page {
 public:
  Page(const Presentation& presentation, std::ostream& out)
      : presentation_(presentation), out_(out), started_(presentation.openedAt.has_value()) {}

  const Presentation& presentation() const { return presentation_; }

  // Names the target, gives the conclusion, and says at once if it is incomplete.
  void begin(const ReportHeader& header, std::string_view conclusion, Tone tone = Tone::Strong);
  // begin() is these two in turn.
  void title(const ReportHeader& header, std::string_view conclusion, Tone tone = Tone::Strong);
  void sayIfIncomplete(const Caveats& caveats);
  // For a report that has no one target.
  void begin(std::string_view subject, const Caveats& caveats, std::string_view conclusion);
  void notes(const Caveats& caveats);
  // The lesser warnings, and the pause.
  void end(const ReportHeader& header);

  void paragraph(std::string_view text, Tone tone = Tone::Plain, size_t indent = 0);
  // Indented, straight under the paragraph before.
  void detail(std::string_view text);
  // A paragraph, and then a command that can be copied.
  void advice(std::string_view text, std::string_view command);
  // Each on a line of its own, indented, and never wrapped.
  void lines(const std::vector<std::string>& items, Tone tone = Tone::Plain);
  void table(const Table& table);
  // For a page with a name that labelled() has marked.
  void explainGuesses();

  // How many of `rows` to show, where `usual` is enough for someone who has not said.
  size_t shown(size_t rows, size_t usual) const {
    return std::min(rows, presentation_.top.value_or(usual));
  }

  // For output too long to lay out. The caller sees to it that it is printable.
  std::ostream& raw();

 private:
  void separate();
  void line(std::string_view printableText, Tone tone);
  void wrap(std::string_view text, Tone tone, size_t indent, size_t hanging);

  const Presentation& presentation_;
  std::ostream& out_;
  bool started_;
};

inline constexpr std::string_view kAboutGuesses = "? marks a guess, from the shape of the blocks.";

// "nginx (core of pid 4121)"
std::string nameOf(const TargetInfo& target);

// `part` of `whole`, to an eighth of a character.
std::string bar(uint64_t part, uint64_t whole, size_t width);

// A type's name, marked if it is a guess.
inline std::string labelled(const std::string& name, bool guessed) {
  return guessed ? name + "?" : name;
}

// "1.3 GiB in 9,120 blocks"
std::string describe(Tally tally);
std::string describeManaged(uint64_t managed, uint64_t used);
// What of a heap's free memory is resident, and why. Empty if that is too little to matter.
std::string describeFreePages(const HeapPages& pages);
// Empty if too little is locked to matter.
std::string describeLocked(const Footprint& total);

}  // namespace memwalk::text

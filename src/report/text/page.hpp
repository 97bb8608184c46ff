#pragma once

#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "base/footprint.hpp"
#include "report/formats.hpp"
#include "report/header.hpp"
#include "report/rows.hpp"
#include "report/text/layout.hpp"

namespace memwalk::text {

// All the words of a report go through here. A verb's HTML page starts from them too: see
// html/draft.hpp.
class Page {
 public:
  // For a terminal or a text file.
  Page(const Presentation& presentation, std::ostream& out);
  Page(const Presentation& presentation, Layout& layout)
      : presentation_(presentation), layout_(layout) {}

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

  void paragraph(std::string_view text, Tone tone = Tone::Plain, size_t indent = 0) {
    layout_.paragraph(text, tone, indent);
  }
  // Indented, straight under the paragraph before.
  void detail(std::string_view text) { layout_.detail(text, Tone::Plain, 2); }
  // A paragraph, and then a command that can be copied.
  void advice(std::string_view text, std::string_view command);
  // Each on a line of its own, indented, and never wrapped.
  void lines(const std::vector<std::string>& items, Tone tone = Tone::Plain) {
    layout_.lines(items, tone);
  }
  // Only an HTML page shows the caption. Without one, it takes the title of the last column of
  // text.
  void table(const Table& table, std::string_view caption = "");
  // For a page with a name that labelled() has marked.
  void explainGuesses();

  // How many of `rows` to show, where `usual` is enough for someone who has not said.
  size_t shown(size_t rows, size_t usual) const {
    return std::min(rows, presentation_.top.value_or(usual));
  }

  // For output too long to lay out. The caller sees to it that it is printable. An HTML page
  // leaves it out.
  std::ostream& raw() { return layout_.raw(); }

 private:
  const Presentation& presentation_;
  std::unique_ptr<Layout> terminal_;
  Layout& layout_;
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

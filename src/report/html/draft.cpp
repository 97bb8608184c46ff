#include "report/html/draft.hpp"

#include <ostream>
#include <utility>

#include "base/text.hpp"
#include "report/html/text_table.hpp"

namespace memwalk::html {
namespace {

constexpr size_t kLongestText = 2000;

Part partOfParagraph(std::string_view whole, text::Tone tone) {
  std::string text = shortened(whole, kLongestText);
  switch (tone) {
    case text::Tone::Plain: break;
    case text::Tone::Quiet: return paragraph(Tone::Faint, std::move(text));
    case text::Tone::Good: return paragraph(Tone::Good, std::move(text));
    case text::Tone::Strong: return card(Tone::Plain, std::move(text));
    case text::Tone::Warning: return card(Tone::Caution, std::move(text));
    case text::Tone::Bad: return card(Tone::Alarm, std::move(text));
  }
  return paragraph(Tone::Plain, std::move(text));
}

}  // namespace

class Draft::Writer final : public text::Layout {
 public:
  explicit Writer(Draft& draft) : draft_(draft), parts_(draft.page.parts) {}

  void title(std::string_view subject, std::string_view conclusion, text::Tone tone) override {
    draft_.conclusion = conclusion;
    draft_.page.subject = subject;
    draft_.page.headline = headline(draft_.conclusion);
    draft_.page.tone = tone == text::Tone::Bad    ? Tone::Bad
                       : tone == text::Tone::Good ? Tone::Good
                                                  : Tone::Plain;
  }

  void paragraph(std::string_view text, text::Tone tone, size_t /*indent*/) override {
    parts_.push_back(partOfParagraph(text, tone));
  }

  void detail(std::string_view text, text::Tone /*tone*/, size_t /*indent*/) override {
    std::string line = shortened(text, kLongestText);
    if (!parts_.empty() && parts_.back().card) {
      parts_.back().card->text += "\n" + line;
    } else {
      parts_.push_back(html::paragraph(Tone::Plain, std::move(line)));
    }
  }

  void command(std::string_view text) override {
    if (parts_.empty() || !parts_.back().card)
      parts_.push_back(card(Tone::Caution, takeParagraphIf(true)));
    parts_.back().card->commands.emplace_back(text);
  }

  void lines(const std::vector<std::string>& items, text::Tone tone) override {
    if (tone == text::Tone::Strong) {
      for (const std::string& item : items) command(item);
    } else if (!items.empty()) {
      std::vector<StackLine>& stack = parts_.emplace_back().stack.emplace();
      for (const std::string& item : items) stack.push_back({shortened(trimmed(item))});
    }
  }

  void table(const text::Table& table, std::string_view caption) override {
    const bool hasLeadIn =
        !parts_.empty() && parts_.back().paragraph && parts_.back().paragraph->text.ends_with(':');
    const std::string leadIn = takeParagraphIf(hasLeadIn);
    parts_.push_back(section(caption.empty() ? captionOf(table) : std::string(caption), leadIn,
                             {partOfTable(table)}));
  }

  void footnote(std::string_view text, text::Tone tone) override {
    draft_.footnotes_.push_back(partOfParagraph(text, tone));
  }

  std::ostream& raw() override { return closed_; }

 private:
  // Removes the last part if it is a paragraph, and returns its text.
  std::string takeParagraphIf(bool isWanted) {
    if (!isWanted || parts_.empty() || !parts_.back().paragraph) return "";
    std::string text = std::move(parts_.back().paragraph->text);
    parts_.pop_back();
    return text;
  }

  Draft& draft_;
  std::vector<Part>& parts_;
  std::ostream closed_{nullptr};
};

Draft::Draft(const RowLimit& limit, const std::function<void(text::Page&)>& write) {
  Writer writer(*this);
  text::Page words(limit.presentation(), writer);
  write(words);
}

std::vector<Part>::iterator Draft::find(std::string_view title) {
  return std::ranges::find_if(
      page.parts, [&](const Part& part) { return part.section && part.section->title == title; });
}

void Draft::add(Draft more) {
  std::ranges::move(more.page.parts, std::back_inserter(page.parts));
  std::ranges::move(more.footnotes_, std::back_inserter(footnotes_));
}

void Draft::replace(std::string_view title, Part part) {
  const auto old = find(title);
  if (old == page.parts.end()) return add(std::move(part));
  if (part.section && !old->section->explanation.empty())
    part.section->explanation = old->section->explanation;
  *old = std::move(part);
}

void Draft::addBefore(std::string_view title, Part part) {
  page.parts.insert(find(title), std::move(part));
}

void Draft::addAtTopOf(std::string_view title, Part picture) {
  const auto found = find(title);
  if (found == page.parts.end()) return add(section(std::string(title), "", {std::move(picture)}));
  found->section->parts.insert(found->section->parts.begin(), std::move(picture));
}

Part Draft::take(std::string_view title) {
  const auto found = find(title);
  return found == page.parts.end() ? Part() : std::exchange(*found, Part());
}

Page Draft::finish() && {
  if (!footnotes_.empty()) add(section("Notes", "", std::move(footnotes_)));
  return std::move(page);
}

}  // namespace memwalk::html

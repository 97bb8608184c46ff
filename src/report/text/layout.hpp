#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace memwalk::text {

enum class Tone { Plain, Strong, Quiet, Good, Bad, Warning };

struct Column {
  enum class Align { Left, Right };
  std::string title;
  Align align = Align::Right;
  size_t widest = SIZE_MAX;  // in a terminal, a longer cell loses its start
};
inline Column left(std::string title, size_t widest = SIZE_MAX) {
  return {std::move(title), Column::Align::Left, widest};
}

// A row whose last cell begins with two spaces belongs to the row above it.
struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;
  std::vector<std::vector<std::string>> sums;  // such as "others" and "total"; they stay last
};

// Where the words of a report go: to a terminal, or into the parts of an HTML page.
class Layout {
 public:
  virtual ~Layout() = default;

  virtual void title(std::string_view subject, std::string_view conclusion, Tone tone) = 0;
  virtual void paragraph(std::string_view text, Tone tone, size_t indent) = 0;
  // Straight under the paragraph before.
  virtual void detail(std::string_view text, Tone tone, size_t indent) = 0;
  // A command that can be copied, under the paragraph before.
  virtual void command(std::string_view text) = 0;
  virtual void lines(const std::vector<std::string>& items, Tone tone) = 0;
  virtual void table(const Table& table, std::string_view caption) = 0;
  // A paragraph about the report itself, which comes last.
  virtual void footnote(std::string_view text, Tone tone) = 0;
  virtual std::ostream& raw() = 0;
};

}  // namespace memwalk::text

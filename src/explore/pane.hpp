#pragma once

#include "explore/view.hpp"

namespace memwalk::explore {

// A view, with its cursor, its filter and its order. Making one takes time, and using it does not.
class Pane {
 public:
  explicit Pane(View view);

  const View& view() const { return view_; }
  bool isTable() const { return !view_.columns.empty(); }
  size_t widthOf(size_t column) const { return widths_[column]; }
  int64_t longestBar() const { return longestBar_; }

  // The rows that pass the filter, in order.
  size_t size() const { return shown_.size(); }
  const Row& operator[](size_t position) const { return view_.rows[shown_[position]]; }
  // Null if there is none.
  const Row* selected() const { return shown_.empty() ? nullptr : &(*this)[cursor_]; }

  size_t cursor() const { return cursor_; }
  void move(int64_t lines);
  void movePages(int64_t pages) { move(pages * static_cast<int64_t>(height_)); }
  // Scrolls so that the cursor is in view, and returns the first position to draw. A page of text
  // has no cursor, and `count` is the number of its lines once they are wrapped.
  size_t scrollWithin(size_t height, size_t count);

  const std::string& filter() const { return filter_; }
  void setFilter(std::string filter);
  bool passesFilter(std::string_view text) const;

  // While contents are hidden, they are not filtered or sorted by either.
  bool showsContents() const { return showsContents_; }
  void showContents(bool shows);
  bool isShown(size_t column) const {
    return showsContents_ || view_.columns[column].kind != Column::Kind::Contents;
  }

  std::optional<size_t> sortColumn() const { return sortColumn_; }
  bool isDescending() const { return isDescending_; }
  void sortByNextColumn();
  void reverseOrder();

 private:
  void foldLongTail();
  void sort();
  void applyFilter();

  View view_;
  std::vector<size_t> widths_;
  int64_t longestBar_ = 0;
  std::vector<std::string> searched_;  // of each row, in lower case
  std::vector<uint32_t> sorted_;
  std::vector<uint32_t> shown_;
  std::string filter_;
  std::optional<size_t> sortColumn_;
  bool isDescending_ = false;
  bool showsContents_ = false;
  size_t cursor_ = 0;
  size_t top_ = 0;
  size_t height_ = 1;
};

}  // namespace memwalk::explore

#pragma once

#include <cstddef>
#include <map>
#include <vector>

namespace memwalk {

// Rows that are summed by a key, in the order in which each key first came.
template <class Key, class Row>
class MergedRows {
 public:
  // `merge(sum, row)` is called if there is a row with that key already.
  template <class Merge>
  void add(Key key, Row row, Merge merge) {
    const auto [known, isNew] = positions_.try_emplace(std::move(key), rows_.size());
    if (isNew) {
      rows_.push_back(std::move(row));
    } else {
      merge(rows_[known->second], row);
    }
  }

  std::vector<Row> take() && { return std::move(rows_); }

 private:
  std::map<Key, size_t> positions_;
  std::vector<Row> rows_;
};

}  // namespace memwalk

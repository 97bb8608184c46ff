#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>

namespace memwalk {

// Gives each distinct value a small number, so that an array with an entry for every block can
// name it. Any thread may use it.
template <class Value>
class NumberedValues {
 public:
  // Number 0 is the default value, and stands for none.
  NumberedValues() { numberOf({}); }

  uint32_t numberOf(Value value) {
    const std::scoped_lock guard(lock_);
    const auto [known, isNew] = numbers_.try_emplace(std::move(value), values_.size());
    if (isNew) values_.push_back(&known->first);
    return known->second;
  }

  const Value& operator[](uint32_t number) const {
    const std::scoped_lock guard(lock_);
    return *values_[number];
  }

  uint32_t size() const {
    const std::scoped_lock guard(lock_);
    return static_cast<uint32_t>(values_.size());
  }

 private:
  mutable std::mutex lock_;
  std::map<Value, uint32_t> numbers_;
  std::deque<const Value*> values_;
};

}  // namespace memwalk

#pragma once

#include "target/image.hpp"

namespace memwalk {

// The first few words at some place. What is not there reads as zero.
class Words {
 public:
  Words(Bytes bytes, unsigned wordBytes) : bytes_(bytes), wordBytes_(wordBytes) {}

  uint64_t operator[](size_t position) const {
    const size_t offset = position * wordBytes_;
    return offset + wordBytes_ <= bytes_.size() ? loadWord(&bytes_[offset], wordBytes_) : 0;
  }
  Address pointer(size_t position) const { return {(*this)[position]}; }
  Bytes bytes() const { return bytes_; }

 private:
  Bytes bytes_;
  unsigned wordBytes_;
};

}  // namespace memwalk

#pragma once

#include "allocators/glibc/free_list_reader.hpp"

namespace memwalk::glibc {

// How the single links of tcaches and fastbins are stored. From 2.32, and in backports, each is
// mixed with its own address ("safe-linking").
struct Links {
  bool mangled = false;

  // The link is the first word of `block`.
  Address decode(uint64_t link, Address block) const {
    return {link ^ (mangled ? block.value >> 12 : 0)};
  }
  Address follow(const Image& image, Address block) const {
    return decode(image.word(block), block);
  }
};

// Decides, by a vote over many lists, whether this process mangles its links. One link is not
// enough: on a heap at a low address, both readings of it point into mapped memory.
class LinkVote {
 public:
  explicit LinkVote(const FreeListReader& reader) : reader_(reader) {}

  // `first` heads a list whose links point `offset` bytes before each block.
  void add(Address first, uint64_t offset) {
    if (!reader_.isUsed(first)) return;
    for (const Links links : {Links{false}, Links{true}}) {
      const Address next = links.follow(reader_.image(), first);
      if (!next || (reader_.isUsed(next + offset) &&
                    reader_.chunkBytes(next + offset) == reader_.chunkBytes(first))) {
        lead_ += links.mangled ? 1 : -1;
      }
    }
  }

  Links result() const { return {lead_ >= 0}; }

 private:
  const FreeListReader& reader_;
  int64_t lead_ = 0;
};

}  // namespace memwalk::glibc

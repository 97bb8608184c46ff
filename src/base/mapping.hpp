#pragma once

#include <memory>
#include <type_traits>

#include "base/address.hpp"
#include "base/bytes.hpp"
#include "base/file.hpp"

namespace memwalk {

// Memory that is used densely gets huge pages, which halve the cost of reading it at random.
enum class Use { Dense, Sparse };

// Owns one of memwalk's own mmap mappings. The factories throw Error.
class Mapping {
 public:
  Mapping() = default;

  // Reads as zeros, and costs nothing until it is written.
  static Mapping zeroed(uint64_t bytes, Use use = Use::Dense);
  static Mapping readOnly(const File& file, uint64_t bytes);
  static Mapping writable(const File& file, uint64_t bytes);

  std::span<std::byte> bytes() const { return {memory_.get(), memory_.get_deleter().bytes}; }

 private:
  struct Unmap {
    uint64_t bytes;
    void operator()(std::byte* memory) const;
  };

  Mapping(uint64_t bytes, int protection, int flags, int descriptor);

  std::unique_ptr<std::byte, Unmap> memory_{nullptr, Unmap{0}};
};

// A fixed number of zeroed elements. A large array takes memory only where it is written.
template <class Element>
class ZeroedArray {
  static_assert(std::is_trivially_copyable_v<Element>);

 public:
  explicit ZeroedArray(size_t size = 0, Use use = Use::Dense) {
    if (size * sizeof(Element) >= 256 * kKiB) {
      large_ = Mapping::zeroed(size * sizeof(Element), use);
      elements_ = {reinterpret_cast<Element*>(large_.bytes().data()), size};
    } else {
      small_.resize(size);
      elements_ = small_;
    }
  }

  std::span<Element> elements() { return elements_; }
  std::span<const Element> elements() const { return elements_; }
  Element& operator[](size_t position) { return elements_[position]; }
  const Element& operator[](size_t position) const { return elements_[position]; }
  size_t size() const { return elements_.size(); }

 private:
  Mapping large_;
  std::vector<Element> small_;
  std::span<Element> elements_;
};

}  // namespace memwalk

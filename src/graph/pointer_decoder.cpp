#include "graph/pointer_decoder.hpp"

#include "heap/slot_map.hpp"

namespace memwalk {
namespace {

Range placeOf(Bytes bytes) {
  return Range::sized({reinterpret_cast<uintptr_t>(bytes.data())}, bytes.size());
}

}  // namespace

PointerDecoder::PointerDecoder(const Image& image, const BlockIndex& index)
    : wordBytes_(image.wordBytes()),
      filter_(wordFilters(wordBytes_).back()),
      bounds_(index.bounds()) {
  std::vector<Range> withSlots;
  for (const Span& span : index.spans()) {
    if (!span.encoding) continue;
    const PointerEncoding& encoding = *span.encoding;
    const Range range = span.blocks.range();
    for (const Extent& extent : image.extentsIn(range)) {
      stretches_.push_back({placeOf(extent.bytes(range)), extent.range.clippedTo(range).start,
                            encoding, span.slots.get()});
    }
    if (span.slots) {
      withSlots.push_back(range);
    } else if (!encoding.base && encoding.shift == 0 && encoding.wordBytes == wordBytes_ &&
               std::count(everywhere_.begin(), everywhere_.end(), encoding) == 0) {
      everywhere_.push_back(encoding);
    }
  }
  withSlots_ = RangeSet(std::move(withSlots));
  sortByAddress(stretches_);
}

const PointerDecoder::Stretch* PointerDecoder::findStretchWithSlots(Range place) {
  if (recent_ != nullptr && recent_->range.contains(place)) return recent_;
  const Stretch* stretch = containing(stretches_, place.start);
  if (stretch == nullptr || stretch->slots == nullptr || !stretch->range.contains(place))
    return nullptr;
  return recent_ = stretch;
}

void PointerDecoder::add(Address word, const std::byte* place) {
  words_.push_back(word);
  places_.push_back(place);
}

// The filter keeps the order of the words, so one more pass finds their places.
void PointerDecoder::addPlain(Bytes piece) {
  plain_.resize(std::max(plain_.size(), piece.size() / wordBytes_ + kFilterOverrun));
  size_t count = 0;
  plainPlaces_.resize(plain_.size());
  filter_({&piece, 1}, bounds_, {plain_.data(), &count, plainPlaces_.data()});
  for (size_t position = 0; position < count; ++position)
    add(plain_[position], plainPlaces_[position]);
}

void PointerDecoder::addDecoded(Bytes piece, const PointerEncoding& encoding) {
  forEachWord(piece, encoding.wordBytes, [&](size_t /*offset*/, uint64_t word) {
    const Address address = encoding.decode(word);
    if ((word & ~encoding.tagMask) != 0 && bounds_.contains(address)) add(address, nullptr);
  });
}

void PointerDecoder::addSlots(Bytes piece, const Stretch& stretch) {
  const Address start = stretch.start + (placeOf(piece).start - stretch.range.start);
  const PointerEncoding& encoding = stretch.encoding;
  stretch.slots->forEach(Range::sized(start, piece.size()), [&](Address slot, SlotMap::Kind kind) {
    const std::byte* const place = &piece[slot - start];
    const uint64_t left = piece.size() - (slot - start);
    if (kind != SlotMap::kNative && left >= encoding.wordBytes) {
      const uint64_t word = loadWord(place, encoding.wordBytes);
      if (word != 0 && bounds_.contains(encoding.decode(word))) add(encoding.decode(word), place);
    }
    if (kind != SlotMap::kReference && left >= wordBytes_) {
      const Address word{loadWord(place, wordBytes_)};
      if (bounds_.contains(word) &&
          (kind == SlotMap::kUnknown || !withSlots_.overlaps(Range::sized(word, 1))))
        add(word, place);
    }
  });
}

std::span<const Address> PointerDecoder::filter(std::span<const Bytes> pieces,
                                                std::span<size_t> ends) {
  words_.clear();
  places_.clear();
  for (const Bytes piece : pieces) prefetchLine(piece.data());
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Bytes piece = pieces[i];
    if (const Stretch* exact = findStretchWithSlots(placeOf(piece))) {
      addSlots(piece, *exact);
    } else {
      addPlain(piece);
      for (const PointerEncoding& encoding : everywhere_) addDecoded(piece, encoding);
      for (const Stretch& stretch : overlapping(stretches_, placeOf(piece)))
        addDecoded(piece, stretch.encoding);
    }
    ends[i] = words_.size();
  }
  return words_;
}

}  // namespace memwalk

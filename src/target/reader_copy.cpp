#include "target/reader_copy.hpp"

#include <set>

#include "base/zeros.hpp"
#include "target/live/copy_store.hpp"
#include "target/module_files.hpp"

namespace memwalk {
namespace {

constexpr uint64_t kBytesPerRead = 64 * kKiB;  // whole pages of any size

struct Piece {
  Range range;
  bool fromFile;
};

// What the target may have written, and its modules, which have the symbols.
std::vector<Piece> piecesToRead(const std::vector<Region>& regions, const RangeSet& untouched) {
  std::set<const Region*> constants;
  std::set<const Region*> relocated;  // read-only now, but the loader left pointers there
  for (const FileRegions& file : groupByFile(regions)) {
    if (std::ranges::none_of(file, &Region::executable)) continue;
    for (size_t i = 0; i < file.size(); ++i) {
      const bool precedesData = i > 0 && i + 1 < file.size() && file[i + 1]->writable;
      if (!file[i]->writable)
        (precedesData && !file[i]->executable ? relocated : constants).insert(file[i]);
    }
  }
  std::vector<Piece> pieces;
  for (const Region& region : regions) {
    if (!region.readable || region.isOffLimits()) continue;
    if (region.isAnonymous()) {
      for (const Range part : RangeSet({region.range}) - untouched) pieces.push_back({part, false});
    } else if (region.writable || relocated.contains(&region) || constants.contains(&region)) {
      pieces.push_back({region.range, constants.contains(&region)});
    }
  }
  return pieces;
}

// Keeps the pages that are not blank, end to end.
class PageCollector {
 public:
  PageCollector(const Memory& memory, uint64_t pageBytes, uint64_t mostBytes,
                const std::string& scratchDirectory)
      : memory_(memory),
        pageBytes_(pageBytes),
        store_(0, scratchDirectory),
        buffer_(kBytesPerRead) {
    store_.resize(mostBytes);
  }

  void collect(Piece piece) {
    for (Range rest = piece.range; !rest.empty();) {
      const Range part = Range::sized(rest.start, std::min(rest.size(), kBytesPerRead));
      if (!read({part, piece.fromFile})) readByPage({part, piece.fromFile});
      rest.start = part.end;
    }
  }

  Image::Parts finish() && {
    const std::byte* data = image_.storage.emplace_back(std::move(store_).finish()).bytes().data();
    for (const auto& [range, fromFile] : kept_) {
      image_.extents.push_back({range, data, fromFile});
      data += range.size();
    }
    return std::move(image_);
  }

 private:
  bool read(Piece piece) {
    const std::span<std::byte> bytes = std::span(buffer_).first(piece.range.size());
    if (!memory_.read(piece.range.start, bytes)) return false;
    for (uint64_t offset = 0; offset < bytes.size(); offset += pageBytes_) {
      const Range page = Range::sized(piece.range.start + offset, pageBytes_);
      const Bytes contents = bytes.subspan(offset, pageBytes_);
      // A module stays in one extent, as those who search its code expect.
      if (piece.fromFile || !isAllZero(contents)) {
        keep({page, piece.fromFile}, contents);
      } else if (!image_.zeros.empty() && image_.zeros.back().end == page.start) {
        image_.zeros.back().end = page.end;
      } else {
        image_.zeros.push_back(page);
      }
    }
    return true;
  }

  void readByPage(Piece piece) {
    for (Address start = piece.range.start; start < piece.range.end; start += pageBytes_) {
      const Range page = Range::sized(start, pageBytes_);
      if (!read({page, piece.fromFile}) && !piece.fromFile)
        image_.gaps.push_back({page, Gap::Reason::ReadFailed});
    }
  }

  void keep(Piece page, Bytes contents) {
    store_.write(stored_, contents.size(),
                 [&](std::byte* into) { std::ranges::copy(contents, into); });
    stored_ += contents.size();
    if (!kept_.empty() && kept_.back().range.end == page.range.start &&
        kept_.back().fromFile == page.fromFile) {
      kept_.back().range.end = page.range.end;
    } else {
      kept_.push_back(page);
    }
  }

  const Memory& memory_;
  uint64_t pageBytes_;
  CopyStore store_;
  std::vector<std::byte> buffer_;
  uint64_t stored_ = 0;
  std::vector<Piece> kept_;
  Image::Parts image_;
};

}  // namespace

void copyThrough(const Memory& memory, const RangeSet& untouched,
                 const std::string& scratchDirectory, Target& target) {
  const std::vector<Piece> pieces = piecesToRead(target.regions, untouched);
  uint64_t bytes = 0;
  for (const Piece& piece : pieces) bytes += piece.range.size();
  PageCollector collector(memory, target.pageBytes, bytes, scratchDirectory);
  for (const Piece& piece : pieces) collector.collect(piece);
  Image::Parts image = std::move(collector).finish();
  image.addUntouched(target.regions);
  target.image.emplace(target.arch->wordBytes, std::move(image));
}

}  // namespace memwalk

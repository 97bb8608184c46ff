#include "target/snapshot/snapshot_notes.hpp"

#include <zlib.h>

#include <algorithm>

#include "base/error.hpp"

namespace memwalk {
namespace {

constexpr uint64_t kSnapshotVersion = 3;

// The two directions share one description of the format: see transfer().
class NoteWriter {
 public:
  template <class Number>
  void number(Number given) {
    auto value = static_cast<uint64_t>(given);
    for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
    bytes += static_cast<char>(value);
  }
  void text(const std::string& value) {
    number(value.size());
    bytes += value;
  }
  template <class Items, class Each>
  void list(const Items& items, Each each) {
    number(items.size());
    for (const auto& item : items) each(item);
  }
  template <class Value, class Each>
  void optional(const std::optional<Value>& value, Each each) {
    number(value.has_value());
    if (value) each(*value);
  }

  std::string bytes;
};

class NoteReader {
 public:
  explicit NoteReader(Bytes bytes) : rest_(bytes) {}

  template <class Number>
  void number(Number& out) {
    uint64_t value = 0;
    for (unsigned shift = 0, byte = 0x80; byte >= 0x80 && shift < 64; shift += 7) {
      byte = static_cast<unsigned>(field(take(1), 0, 1));
      value |= uint64_t{byte & 0x7f} << shift;
    }
    out = static_cast<Number>(value);
  }
  void text(std::string& out) { out = asText(take(count())); }
  template <class Items, class Each>
  void list(Items& items, Each each) {
    for (uint64_t left = count(); left != 0 && isSound_; --left) each(items.emplace_back());
  }
  template <class Value, class Each>
  void optional(std::optional<Value>& value, Each each) {
    if (count() != 0) each(value.emplace(Value()));
  }

  bool isSound() const { return isSound_; }

 private:
  uint64_t count() {
    uint64_t value = 0;
    number(value);
    return value;
  }
  Bytes take(uint64_t size) {
    const Bytes taken = slice(rest_, 0, size);
    isSound_ = isSound_ && taken.size() == size;
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  Bytes rest_;
  bool isSound_ = true;
};

void transfer(auto& note, uint64_t version, auto& target, auto& image) {
  const auto numbers = [&](auto&... values) { (note.number(values), ...); };
  const auto range = [&](auto& value) { numbers(value.start.value, value.end.value); };
  const auto text = [&](auto& value) { note.text(value); };
  note.list(target.regions, [&](auto& region) {
    range(region.range);
    numbers(region.readable, region.writable, region.executable, region.shared, region.fileOffset,
            region.inode);
    text(region.name);
    note.optional(region.use, [&](auto& use) {
      numbers(use.resident, use.proportional, use.dirty, use.swapped, use.anonymous, use.huge,
              use.accounted, use.unreserved, use.hugetlb);
    });
  });
  note.optional(target.pages, [&](auto& pages) {
    note.list(pages, [&](auto& run) {
      range(run.range);
      numbers(run.state);
    });
  });
  note.optional(target.cgroup, [&](auto& group) {
    text(group.group);
    numbers(group.limit, group.used, group.pageCache, group.anonymous, group.tmpfs, group.kernel);
  });
  note.optional(target.limits, [&](auto& limits) {
    for (auto* gauge : {&limits.addressSpace, &limits.data, &limits.stack, &limits.locked,
                        &limits.userTasks, &limits.groupTasks, &limits.machineTasks,
                        &limits.mappings, &limits.commit, &limits.ram}) {
      numbers(gauge->max, gauge->used);
    }
    numbers(limits.overcommit);
  });
  note.optional(target.missingThreads, text);
  note.optional(target.occasion, text);
  note.list(image.fromFiles, range);
  note.list(image.gaps, [&](auto& gap) {
    range(gap.range);
    numbers(gap.reason);
  });
  if (version < 2) return;
  note.list(target.sleepers, numbers);
  note.optional(target.kernelPointers, [&](auto& pointers) {
    note.list(pointers.values, numbers);
    numbers(pointers.unreadable);
  });
  for (auto& region : target.regions) numbers(region.locked);
  if (auto& limits = target.limits) {
    for (auto* gauge : {&limits->swap, &limits->groupHigh, &limits->groupSwap})
      numbers(gauge->max, gauge->used);
  }
  if (version < 3) return;
  for (auto& region : target.regions) {
    if (!region.use) continue;
    numbers(region.use->advisedHuge);
    note.optional(region.use->sharing, [&](auto& sharing) {
      numbers(sharing.privateBytes, sharing.copyOnWrite, sharing.lazyFree);
    });
  }
  note.optional(target.kernelMemory, [&](auto& kernel) {
    numbers(kernel.pageTables);
    note.list(kernel.files, [&](auto& file) {
      text(file.name);
      numbers(file.device, file.inode, file.bytes, file.mappedBytes);
    });
    note.list(kernel.queues, [&](auto& queue) {
      numbers(queue.kind, queue.inode, queue.unread, queue.unsent, queue.localPort);
    });
  });
  note.optional(target.forkParent, [&](auto& parent) {
    numbers(parent.pid);
    note.list(parent.copied, range);
  });
}

uint64_t checksumOf(Bytes bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

template <class Item>
bool areOrderedPages(const std::vector<Item>& items) {
  Address end;
  return std::all_of(items.begin(), items.end(), [&](const Item& item) {
    return std::exchange(end, item.range.end) <= item.range.start && !item.range.empty() &&
           item.range.start.isAligned(kSmallestPageBytes) && end.isAligned(kSmallestPageBytes);
  });
}

}  // namespace

std::string encodeSnapshotNote(const Target& target, const ImageFacts& image) {
  NoteWriter note;
  transfer(note, kSnapshotVersion, target, image);
  std::array<std::byte, 8> head{};
  setField(head, 0, 4, kSnapshotVersion);
  setField(head, 4, 4, checksumOf(asBytes(note.bytes)));
  return std::string(asText(head)) + note.bytes;
}

std::optional<ImageFacts> readSnapshotNote(const std::vector<ElfView::Note>& notes,
                                           Target& target) {
  const auto found = std::find_if(notes.begin(), notes.end(), [](const ElfView::Note& note) {
    return note.owner == kSnapshotNoteOwner && note.type == kSnapshotNoteType;
  });
  if (found == notes.end()) return std::nullopt;
  const uint64_t version = field(found->data, 0, 4);
  if (version > kSnapshotVersion) {
    throw Error("this snapshot is of version {}, from a newer memwalk. Upgrade to read it.",
                version);
  }
  const Bytes body = slice(found->data, 8);
  NoteReader note(body);
  Target stored;
  ImageFacts image;
  if (checksumOf(body) == field(found->data, 4, 4)) transfer(note, version, stored, image);
  if (!note.isSound() || stored.regions.empty() || !areOrderedPages(stored.regions) ||
      !stored.pages || !areOrderedPages(*stored.pages)) {
    target.caveats.incomplete("The snapshot's own note is damaged, so it is read as a plain core.");
    return std::nullopt;
  }
  target.source = Target::Source::Snapshot;
  target.regions = std::move(stored.regions);
  target.pages = std::move(stored.pages);
  target.cgroup = std::move(stored.cgroup);
  target.limits = stored.limits;
  target.occasion = std::move(stored.occasion);
  target.missingThreads = std::move(stored.missingThreads);
  target.kernelPointers = std::move(stored.kernelPointers);
  target.kernelMemory = std::move(stored.kernelMemory);
  target.forkParent = std::move(stored.forkParent);
  target.sleepers = std::move(stored.sleepers);
  std::ranges::sort(target.sleepers);
  return image;
}

}  // namespace memwalk

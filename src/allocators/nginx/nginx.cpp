#include "allocators/nginx/nginx.hpp"

#include <set>

#include "allocators/region_heap.hpp"

namespace memwalk::nginx {
namespace {

constexpr uint64_t kPoolRecordBytes = 80;

std::string_view remedyForNginxPool(std::string_view path) {
  if (path.ends_with("request pool")) {
    return "A request keeps its pool and its buffers until it ends. Use smaller buffers "
           "(proxy_buffers, client_body_buffer_size, large_client_header_buffers, gzip_buffers), "
           "or end slow requests sooner (client_header_timeout, send_timeout, limit_conn).";
  }
  if (path == "connection pool") {
    return "A connection keeps its pool and its header buffers until it closes. Use smaller "
           "buffers (client_header_buffer_size, large_client_header_buffers), or close "
           "connections sooner (keepalive_timeout, keepalive_requests, limit_conn).";
  }
  return "This is the configuration, which lasts until a reload. Look for large map and geo "
         "blocks, and for many servers or locations. If it grows in a worker, a module is "
         "allocating from cycle->pool for each request.";
}

// Pools are on no list, so this goes by the cycle, its open connections and their requests. A pool
// that a module has leaked stays a malloc block, which the leak check can find.
class NginxWalk {
 public:
  NginxWalk(const Target& target, RegionHeap& heap) : image_(*target.image), heap_(heap) {}

  void run(Address cycle) {
    if (!read(image_.pointer(cycle + 8), {}, "cycle pool")) return;
    // The fields before `connections` differ between releases. It is followed by the arrays of read
    // and write events, and each connection points at its two.
    constexpr uint64_t kMostCycleBytes = 1024;
    for (Address field = cycle + 16; field < cycle + kMostCycleBytes; field += 8) {
      const Address first = image_.pointer(field);
      const Address reads = image_.pointer(field + 8);
      const Address writes = image_.pointer(field + 16);
      if (reads && reads != writes && image_.pointer(first + 8) == reads &&
          image_.pointer(first + 16) == writes && image_.pointer(reads) != reads)
        return readConnections(first, image_.word(field - 16));
    }
  }

 private:
  bool isPool(Address pool) const {
    constexpr uint64_t kSmallestPage = 4 * kKiB;
    const Range room{pool + kPoolRecordBytes, image_.pointer(pool + 8)};
    const Address last = image_.pointer(pool);
    const uint64_t largestSmall = image_.word(pool + 32);  // the room, or else a page less 1
    return pool && room.start <= last && last <= room.end && largestSmall <= room.size() &&
           (largestSmall == room.size() || (largestSmall + 1) % kSmallestPage == 0);
  }

  // A connection's size depends on the build. The second has its events as far into their arrays.
  uint64_t connectionBytes(Address first) const {
    constexpr uint64_t kLargest = 1024;
    for (uint64_t bytes = 96; bytes < kLargest; bytes += 8) {
      const uint64_t step = image_.word(first + bytes + 8) - image_.word(first + 8);
      if (step != 0 && step < kLargest &&
          image_.word(first + bytes + 16) - image_.word(first + 16) == step)
        return bytes;
    }
    return 0;
  }

  void readConnections(Address first, uint64_t count) {
    constexpr uint64_t kClosed = UINT32_MAX;
    constexpr uint64_t kRequestSignature = 0x50545448;  // "HTTP"
    const uint64_t bytes = connectionBytes(first);
    for (Address each = first; bytes != 0 && count-- != 0 && image_.pointer(each + 8);
         each += bytes) {
      if (image_.integer(each + 24, 4) == kClosed) continue;
      const auto owner = read(image_.pointer(each + 88), {}, "connection pool");
      const Address request = image_.pointer(each);
      if (!owner || image_.integer(request, 4) != kRequestSignature) continue;
      // A build without the cache has one field fewer before the request's pool.
      if (!read(image_.pointer(request + 88), owner, "request pool"))
        read(image_.pointer(request + 80), owner, "request pool");
    }
  }

  // Gives nothing if there is no pool there, or one that has been read.
  std::optional<RegionHeap::Owner> read(Address pool, std::optional<RegionHeap::Owner> parent,
                                        const char* name) {
    constexpr uint64_t kBlockHeaderBytes = 32;
    if (!isPool(pool) || heap_.isClaimed(pool)) return std::nullopt;
    const RegionHeap::Owner owner = heap_.ownerFor(parent, name);
    const uint64_t bytes = image_.pointer(pool + 8) - pool;
    for (Address block = pool; block; block = image_.pointer(block + 16)) {
      const Address first = block + (block == pool ? kPoolRecordBytes : kBlockHeaderBytes);
      const Range free{image_.pointer(block), image_.pointer(block + 8)};
      if (free.end - block != bytes || free.start < first || free.end < free.start ||
          !heap_.claim(owner, {block, free.end})) {
        heap_.reportDamage(owner, block, "the header of a block");
        return std::nullopt;
      }
      heap_.addRegionBlock(owner, {block, first}, free, block == pool);
    }
    readLargeBlocks(pool, owner);
    return owner;
  }

  // These are malloc blocks of their own, on a list whose links are in the pool.
  void readLargeBlocks(Address pool, RegionHeap::Owner owner) {
    for (Address link = image_.pointer(pool + 56); link; link = image_.pointer(link)) {
      if (!heap_.isClaimed(link) || !links_.insert(link).second)
        return heap_.reportDamage(owner, link, "the list of large blocks");
      if (const Address block = image_.pointer(link + 8)) heap_[owner].parts.push_back(block);
    }
  }

  const Image& image_;
  RegionHeap& heap_;
  std::set<Address> links_;
};

class NginxPools final : public RegionAllocator {
 public:
  std::string_view name() const override { return "nginx"; }

  bool locate(const Program& program) override {
    const Module* main = program.mainModule();
    if (main == nullptr || program.memory.wordBytes() != 8) return false;
    if (const auto cycle = main->exported("ngx_cycle"))
      cycle_ = program.memory.pointer(cycle->start);
    return static_cast<bool>(cycle_);
  }

  void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    RegionHeap heap({name(), "pools", "ngx_pool_t", {"unused"}, remedyForNginxPool}, target,
                    options, spans, facts);
    NginxWalk(target, heap).run(cycle_);
    std::move(heap).finish();
  }

 private:
  Address cycle_;
};

}  // namespace

std::unique_ptr<Allocator> makeAllocator() { return std::make_unique<NginxPools>(); }

}  // namespace memwalk::nginx

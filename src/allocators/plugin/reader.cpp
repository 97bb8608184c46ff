#include "allocators/plugin/reader.hpp"

#include <cerrno>

namespace memwalk::plugin {
namespace {

memwalk_mapping describeMapping(const Region& region) {
  const int flags = (region.readable ? MEMWALK_MAPPING_READ : 0) |
                    (region.writable ? MEMWALK_MAPPING_WRITE : 0) |
                    (region.executable ? MEMWALK_MAPPING_EXECUTE : 0) |
                    (region.shared ? MEMWALK_MAPPING_SHARED : 0);
  return {.address = region.range.start.value,
          .size = region.range.size(),
          .file_offset = region.fileOffset,
          .name = region.name.c_str(),
          .flags = static_cast<uint32_t>(flags)};
}

// No exception may pass through the plug-in's frames. A process that has gone reads as unknown.
template <class Result, class Read>
Result orElse(Result unknown, Read read) noexcept {
  try {
    return read();
  } catch (const std::exception&) {
    return unknown;
  }
}

}  // namespace

Reader::Reader(const Memory& memory)
    : memwalk_reader{.struct_size = sizeof(memwalk_reader),
                     .word_size = memory.wordBytes(),
                     .read = readBytes,
                     .word = readWord,
                     .symbol = findSymbol},
      memory_(memory) {}

Reader::Reader(const Program& program) : Reader(program.memory) {
  if (program.target.image) image_ = &*program.target.image;
  modules_ = program.modules;
  for (const Region& region : program.target.regions) mappings_.push_back(describeMapping(region));
  mappings = mappings_.data();
  mapping_count = mappings_.size();
}

int Reader::readBytes(const memwalk_reader* reader, uint64_t address, void* into,
                      size_t size) noexcept {
  if (size == 0) return 0;
  return orElse(EFAULT, [&] {
    return of(reader).memory_.read({address}, {static_cast<std::byte*>(into), size}) ? 0 : EFAULT;
  });
}

uint64_t Reader::readWord(const memwalk_reader* reader, uint64_t address) noexcept {
  const Reader& self = of(reader);
  if (self.image_ != nullptr) return self.image_->word({address});
  return orElse(uint64_t{0}, [&] { return self.memory_.word({address}); });
}

uint64_t Reader::findSymbol(const memwalk_reader* reader, const char* name) noexcept {
  return orElse(uint64_t{0}, [&]() -> uint64_t {
    for (const Module& module : of(reader).modules_) {
      if (const std::optional<Range> found = module.exported(name)) return found->start.value;
    }
    return 0;
  });
}

}  // namespace memwalk::plugin
